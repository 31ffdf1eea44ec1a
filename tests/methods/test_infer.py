"""Programs that call `infer`, against exact answers."""

import math
from pathlib import Path

import pytest

import corepl

PROGRAM = Path(__file__).with_name("infer.mc")
# The coin's posterior is Beta(5, 3).
MEAN, SD, LOG_Z = 5 / 8, 0.1614, math.log(6 / 105)


def test_a_program_of_every_kind_of_use(capfd):
    model = corepl.compile(PROGRAM, delay="none")
    model.run(20_000, seed=1, threads=1)
    text = capfd.readouterr().out
    model.run(20_000, seed=1, threads=3)
    assert capfd.readouterr().out == text
    found = {name: list(map(float, rest)) for name, *rest in map(str.split, text.splitlines())}

    for name, samples in {"default": 20_000, "filter": 40_000, "alive": 9000}.items():
        mean, log_z, acceptance, count = found[name]
        assert mean == pytest.approx(MEAN, abs=4 * SD / math.sqrt(samples / 2))
        assert log_z == pytest.approx(LOG_Z, abs=4 * 0.6 / math.sqrt(20_000))
        assert math.isnan(acceptance) and count == samples
    for name in "pimh", "sequential":
        assert found[name][0] == pytest.approx(MEAN, abs=4 * SD / math.sqrt(8000))
    assert math.isnan(found["pimh"][1]) and 0.5 < found["pimh"][2] < 1
    assert found["pimh"][3] == 40_000
    assert found["sequential"][1] == pytest.approx(math.log(4 / 7), abs=0.01)

    for name in "early", "patient":
        assert found[name][:2] == pytest.approx([0.75, math.log(0.5)], rel=0.025)
    assert found["early"][3] == round(40_000 * math.exp(found["early"][1]))
    assert found["patient"][3] == 40_000
    assert found["dead"] == [-math.inf, 1, 0]
    assert math.isnan(found["plain"][0]) and found["plain"][1:] == [0, 0]
    assert found["weights"] == pytest.approx([0.25, 0.75])
    assert found["captured"] == [1, 500 * 22 * 2]
    assert found["nested"][0] == pytest.approx(0.6**3 / (0.6**3 + 0.4**3), abs=4 * 0.01)

    assert found["tempered"][0] == pytest.approx(3.5 / 6, abs=4 * 0.187 / math.sqrt(15_000))
    assert found["tempered"][3] == 20_000 and found["seen"][0] < 1e-6
    assert found["tables"] == [50 * (sum(range(300)) + 500 * 300)]


def test_faults_are_located():
    model = corepl.compile_source(
        """external which : Int
        mexpr
        (if which == 0 then observe 0.0 (Gaussian 0.0 1.0) else ());
        infer (Importance {particles = which - 1}) (lam.
          infer (NaiveMCMC {}) (lam.
            get [1] (assume (UniformDiscrete 0 (which - 2)))));
        infer (LightweightMCMC {temperature = lam. nan}) (lam. 1)"""
    )
    cases = (0, 3, "outside a model"), (1, 4, "particles"), (3, 6, "index 1"), (2, 7, "temperature")
    for which, line, text in cases:
        with pytest.raises(corepl.CoreplError, match=text) as raised:
            model.run(data={"which": which}, seed=1)
        assert raised.value.place.line == line


@pytest.mark.parametrize("field", ["debug = 1", "resampleBehavior = lam s. lam n. (s, ([], n))"])
def test_fields_are_refused_by_name(field):
    with pytest.raises(corepl.CoreplError, match=f"`{field.split()[0]}` is not supported"):
        corepl.compile_source(f"mexpr infer (LightweightMCMC {{{field}}}) (lam. 1)")


@pytest.mark.parametrize("method", ["mcmc-lightweight", "pmcmc-pimh"])
def test_default_is_the_chosen_method(method, capfd):
    text = """mexpr print (float2string (distEmpiricalAcceptRate (infer (Default {runs = 300})
      (lam. observe 1.0 (Laplace (assume (Gaussian 0.0 1.0)) 1.0)))))"""
    corepl.compile_source(text, method=method).run(seed=1)
    assert 0.2 < float(capfd.readouterr().out) < 1


def test_a_chain_cannot_resample_the_particle_that_runs_it():
    text = """mexpr infer (BPF {}) (lam.
      infer (LightweightMCMC {keepSample = lam. resample; true}) (lam. 1))"""
    with pytest.raises(corepl.CoreplError, match=":2:.*cannot weigh or resample"):
        corepl.compile_source(text)


def test_particles_that_die_before_an_inner_run(capfd):
    text = """mexpr print (float2string (distEmpiricalNormConst (
      infer (Importance {particles = 40000}) (lam.
      let x = assume (Uniform 0.0 1.0) in
      weight (if x < 0.5 then negf inf else 0.0);
      weight (log (expectation (infer (Importance {particles = ceilfi (9.0 * x)})
        (lam. assume (Exponential (1.0 / x))))))))))"""
    corepl.compile_source(text, delay="none").run(seed=1)
    assert float(capfd.readouterr().out) == pytest.approx(math.log(3 / 8), abs=4 * 1.2 / 200)


def test_models_in_lanes_share_values_with_their_program(capfd):
    text = """mexpr
    let ys = create 40 (lam. assume (Uniform 1.0 2.0)) in
    let first = infer (Importance {particles = 40000}) (lam.
      let x = assume (Gaussian 0.0 1.0) in {x = x, xs = map (mulf x) ys}) in
    let second = infer (BPF {particles = 40000}) (lam.
      let r = assume first in
      observe 1.0 (Gaussian (get r.xs 39 / get ys 39) 1.0);
      resample;
      assume (Gaussian r.x 0.1)) in
    print (float2string (expectation second))"""
    corepl.compile_source(text, delay="none").run(seed=1)
    assert float(capfd.readouterr().out) == pytest.approx(0.5, abs=4 * 0.72 / math.sqrt(12_000))


def test_delay_and_pruning_do_not_change_the_weight_that_a_chain_shows():
    text = """mexpr
    let coin = lam.
      let p = assume (Beta 2.0 2.0) in
      iter (lam flip. observe flip (Bernoulli p)) [true, true, false, true];
      observe true (Bernoulli (if assume (Bernoulli 0.5) then 1.0 else 0.0));
      p in
    let error = ref 0.0 in
    infer (LightweightMCMC {continue = (lam. 1, lam made. lam weights. lam p.
      modref error (deref error + absf (weights.weight - log (p * p * p * (1.0 - p))));
      (made + 1, made < 100))}) coin;
    let steps = (lam. 1, lam made. lam. lam. (made + 1, made < 99)) in
    let unseen = infer (LightweightMCMC {continue = steps}) coin in
    ( expectation (infer (LightweightMCMC {temperature = lam. 0.1}) coin),
      deref error, distEmpiricalAcceptRate unseen )"""
    ((tempered, error, acceptance),) = corepl.compile_source(text).run(seed=1).samples
    assert tempered == pytest.approx(2.3 / 4.4, abs=4 * 0.215 / math.sqrt(700))
    assert error < 1e-9
    assert acceptance == 98 / 99  # where nothing reads the weights, every variable is delayed
