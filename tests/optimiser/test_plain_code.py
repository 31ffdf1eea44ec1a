"""The optimisations of ordinary code take effect and change no answer."""

import numpy as np
import pytest
from scipy import special, stats

from corepl import compiler
from corepl.core.ir import walk
from corepl.errors import ModelFault

import one_pass

RANDOM = np.random.default_rng(1)


@pytest.fixture
def compiled(monkeypatch):
    """`compiled(text)` gives the model and the ops of the Core that was lowered."""
    lower, ops = compiler.lower, []

    def noting(program, **options):
        if "polls" not in options:
            ops[:] = [stmt.op for body in program.bodies() for stmt in walk(body)]
        return lower(program, **options)

    monkeypatch.setattr(compiler, "lower", noting)
    plain = {"method": "is-lw", "delay": "none", "prune": "off"}
    return lambda text: (one_pass.compile_source(text, **plain), ops)


def test_a_chain_of_maps_is_one_loop(compiled):
    model, ops = compiled("""external xs : [Float] external ys : [Float]
        mexpr foldl addf 0.0 (zipWith mulf (map (addf 1.0) xs) ys)""")
    assert "create" not in ops
    assert model.run(1, data={"xs": [1.0, 2.0, 3.0], "ys": [4.0, 5.0]}).samples[0] == 23.0


def test_short_rows_are_not_allocated(compiled):
    model, ops = compiled("""external xs : [Float]
        mexpr let rows = map (lam x. [x, x * x, 1.0]) xs in
        foldl (lam sum. lam row. sum + foldl addf 0.0 row) (get (last rows) 1) rows""")
    assert "sequence" not in ops
    assert model.run(1, data={"xs": [2.0, 3.0]}).samples[0] == 29.0


@pytest.mark.parametrize("largest", [9, 300])
def test_counts_are_tallied(compiled, largest):
    model, ops = compiled(f"""external ks : [Int] -- up to {largest}
        mexpr let rate = assume (Uniform 1.0 9.0) in
        iter (lam k. if k == 3 then () else observe k (Poisson rate)) ks; rate""")
    counts = RANDOM.integers(0, largest, 500)
    result = model.run(50, seed=1, data={"ks": counts})
    expected = stats.poisson.logpmf(counts[counts != 3, None], result.samples).sum(axis=0)
    np.testing.assert_allclose(
        result.log_weights - result.log_weights.max(), expected - expected.max(), atol=1e-7
    )
    assert "tally" in ops


def test_vector_exp_and_log_are_accurate(compiled):
    model, ops = compiled("external xs : [Float] mexpr (map exp xs, map log xs)")
    edges = [0.0, -0.0, 1.0, np.inf, -np.inf, 5e-324, 1e-310, 709.7, 709.8, -745.0, -746.0, 1e308]
    xs = np.concatenate([edges, RANDOM.uniform(-750, 750, 5000), RANDOM.lognormal(0, 0.3, 5000)])
    found = model.run(1, data={"xs": xs}).samples
    assert not {"exp", "log"} & set(ops)
    with np.errstate(all="ignore"):
        for column, exact in zip(found[0], (np.exp(xs), np.log(xs)), strict=True):
            np.testing.assert_allclose(column, exact, rtol=4.5e-16, atol=5e-324)


def test_vector_log1p_and_lgamma_are_accurate(compiled):
    model, ops = compiled("""include "internal/machine.mc" external xs : [Float]
        mexpr (map log1p xs, map (lam x. log1p (negf x)) xs, map positiveLgamma xs)""")
    edges = [5e-324, 1e-17, 1e-16, 1.0, 2.0, 8.0, 2.0**53, 1e300, np.inf]
    xs = np.concatenate([edges, RANDOM.uniform(0, 10, 5000), RANDOM.lognormal(0, 20, 5000)])
    above, below, lgammas = model.run(1, data={"xs": xs}).samples[0]
    assert not {"log1p", "positiveLgamma"} & set(ops)
    with np.errstate(all="ignore"):
        np.testing.assert_allclose([above, below], np.log1p([xs, -xs]), rtol=4.5e-16)
    np.testing.assert_allclose(lgammas[1:], special.gammaln(xs[1:]), rtol=9e-16, atol=1e-14)


@pytest.mark.parametrize("lanes", "01")
def test_a_loop_over_flags_keeps_its_weights_and_faults(compiled, monkeypatch, lanes):
    monkeypatch.setenv("COREPL_LANES", lanes)
    model, ops = compiled(f"""external rows : [(Int, Bool)] external ps : [Float] -- {lanes}
        mexpr let x = assume (Uniform 0.9 1.0) in
        iter (lam row. observe row.1 (Bernoulli (x * get ps row.0))) rows; x""")
    assert "inLanes" in ops

    def run(rows):
        return model.run(20, seed=1, data={"rows": rows, "ps": [1e-200, 0.3, 0.0, 2.0]})

    result = run([(0, True), (1, False), (1, True)] * 100)
    x = result.samples
    expected = 100 * (np.log(x * 1e-200) + np.log1p(-0.3 * x) + np.log(0.3 * x))
    assert result.log_z == pytest.approx(special.logsumexp(expected) - np.log(20), rel=1e-13)
    for bad, message in (3, "Bernoulli"), (4, "index 4"), (-(10**15), "index -1"):
        with pytest.raises(ModelFault, match=message):
            run([(1, True)] * 50 + [(bad, False)] + [(1, True)] * 50)
        assert run([(2, True), (bad, False)] * 50).log_z == -np.inf


def test_multiplied_probabilities_do_not_underflow(compiled):
    model, _ = compiled("""external ps : [Float]
        mexpr iter (lam p. assume (Uniform 0.0 1.0);
          weight (log p)) ps""")
    ps = np.array([1e-200, 1e-200, 0.5, 1e300, 1e300, 5e-324] * 50)
    assert model.run(9, data={"ps": ps}).log_z == pytest.approx(np.log(ps).sum(), rel=1e-13)
    assert model.run(9, data={"ps": [0.5, 0.0, -1.0]}).log_z == -np.inf
    with pytest.raises(ModelFault, match=r":3:\d+: the log-weight is NaN"):
        model.run(9, data={"ps": [-0.5, -0.5]})


def test_work_that_no_draw_influences_is_done_once(compiled):
    model, ops = compiled("""external n : Int
        mexpr let x = assume (Uniform 0.0 1.0) in
        recursive let sum = lam i. lam total.
          if i == n then total else sum (i + 1) (total + sqrt (int2float i)) in
        x + sum 0 0.0""")
    assert ops.index("call") < ops.index("setGlobal") < ops.index("particleCode")
    assert np.all(np.floor(model.run(20, data={"n": 2}).samples) == 1)
