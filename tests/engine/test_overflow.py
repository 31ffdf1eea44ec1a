"""Overflow gives a run weight zero, and a mistake stays an error."""

import math

import numpy as np
import pytest
from scipy import stats

import corepl
from corepl.inference.methods import METHODS

import one_pass

PARTICLES = 4000
HEADER = """external ones : [Float]
external given : Float
let euler = lam rate. foldl (lam x. lam. x + rate * x * (1.0 - x)) 0.1 ones
mexpr
let u = assume (Uniform 0.0 1.0) in
let far = if u < 0.25 then 1000.0 else 0.0 in
"""
LINE = HEADER.count("\n") + 1
GAUSSIAN = stats.norm.logpdf(1.0)

# Each overflows just where u < 0.25, and otherwise gives this log-weight.
OVERFLOWS = {
    "observe 1.0 (Gaussian 0.0 (exp (negf far)))": GAUSSIAN,
    "observe 1.0 (Gaussian 0.0 (given * sqrt (exp (negf far))))": GAUSSIAN,
    "observe 1.0 (Gaussian (exp far - exp (2.0 * far)) 1.0)": GAUSSIAN,
    "assume (Laplace 0.0 (exp far))": 0,
    "observe 1.0 (Gaussian (assume (Gaussian 0.0 (exp far))) 1.0)": stats.norm.logpdf(1, 0, 2**0.5),
    "weight (exp far - pow 3.0 far)": 0,
    "weight (negf (log (exp (negf far))))": 0,
    "assume (Poisson (exp (far / 10.0)))": 0,
    "assume (NegativeBinomial 2.0 (0.5 * exp (negf far / 10.0)))": 0,
    "recursive let grow = lam n. if assume (Poisson (0.2 * exp far)) == 0 then n "
    "else grow (grow n) + 1 in weight (0.0 * int2float (grow 0))": 0,
    "observe 1 (Categorical (map exp [far, 0.0]))": math.log(0.5),
    "observe 0.5 (Beta 1.0 (2.0 * (1.0 - 1.0 / (1.0 + exp (negf far)))))": 0,
    "observe [0.5, 0.5] (Dirichlet [exp far, 1.0])": 0,
    "observe [1.0] (MultivariateGaussian [0.0] [[exp (negf far)]])": GAUSSIAN,
    "iter (lam y. observe y (Gaussian 0.0 (exp (negf far * y)))) ones": 100 * GAUSSIAN,
    "iter (lam y. observe y (Gaussian (exp (far * y) - exp far) 1.0)) ones": 100 * GAUSSIAN,
    "observe 2.0 (Gaussian (euler (0.9 + far) + 0.0 * euler far) 1.0)": GAUSSIAN,
    "observe 1 (Poisson (euler (0.9 + far)))": -1,
    "weight (0.0 * foldl (lam x. lam. x * (1.0 + 10.0 * far)) 1.0 ones)": 0,
    "let z = assume (Bernoulli 0.5) in observe 0.0 (Laplace 0.0 0.5); "
    "observe 1.0 (Gaussian (if z then 0.0 else 2.0 + exp far - exp far) 1.0)": GAUSSIAN,
}
# With `given` at 0, each is invalid for some u, although an `exp` is at hand.
MISTAKES = {
    "observe 1.0 (Gaussian 0.0 (exp u - 2.0))": "must be positive",
    "observe 1.0 (Gaussian (exp u) 0.0)": "must be positive",
    "observe 1.0 (Gaussian (exp u) given)": "must be positive",
    "observe 1.0 (Gaussian 0.0 (exp u * sqrt given))": "must be positive",
    "observe 1.0 (Gaussian 0.0 (maxf 0.0 (exp u - 2.0)))": "must be positive",
    "let mean = exp u * int2float (assume (Poisson 1.0)) in "
    "observe 1.0 (Gaussian mean (sqrt (mean + mean * mean)))": "must be positive",
    "observe 1.0 (Gaussian 0.0 (sqrt (exp u - 2.0)))": "must be positive",
    "observe 1.0 (Gaussian (exp u + log (u - 0.5)) 1.0)": "NaN",
    "observe 1.0 (Gaussian (pow (u - 0.5) u) 1.0)": "NaN",
    "observe 1.0 (Gaussian (exp u + given / given) 1.0)": "NaN",
    "observe 1.0 (Gaussian (exp u + get [1.0, nan] (roundfi u)) 1.0)": "NaN",
    "iter (lam y. observe y (Gaussian (exp (log (u - 0.5 * y))) 1.0)) ones": "NaN",
    "iter (lam y. observe y (Gaussian (sqrt (exp u - 2.0 * y)) 1.0)) ones": "NaN",
    "let x = foldl (lam x. lam. 0.9 * x + sqrt (exp u - 2.0)) 0.0 ones in "
    "observe 1.0 (Gaussian x 1.0)": "NaN",
    "observe 1 (Categorical [exp u - 2.0, 5.0])": "none negative",
    "observe given (Gamma (exp (negf u)) 1.0)": "infinite",
    "weight (exp far)": "infinite",
    "assume (Poisson (1e20 + given))": "too large",
}


def run(statement, given=1.0, method="is-lw", note="", **settings):
    model = one_pass.compile_source(f"{HEADER}{statement};\nu -- {note}", method=method)
    data = {"ones": np.ones(100), "given": given}
    return model.run(**{"particles": PARTICLES, "seed": 1, "data": data} | settings)


@pytest.fixture(params=["one by one", "in lanes"])
def lanes(request, monkeypatch):
    monkeypatch.setenv("COREPL_LANES", str(int(request.param == "in lanes")))
    return request.param


@pytest.mark.parametrize("statement", OVERFLOWS)
def test_a_run_that_overflows_gets_weight_zero_and_is_counted(statement, lanes):
    (found,) = run(statement, note=lanes).runs
    is_dead = found.log_weights == -math.inf
    assert found.overflowed.executions == is_dead.sum()
    assert is_dead.mean() == pytest.approx(0.25, abs=4 * math.sqrt(0.25 * 0.75 / PARTICLES))
    assert found.overflowed.place.line == LINE
    assert found.words[~is_dead, 0].view(float).min() >= 0.25
    assert found.log_weights[~is_dead] == pytest.approx(OVERFLOWS[statement])


@pytest.mark.parametrize("statement", MISTAKES)
def test_a_mistake_is_an_error(statement, lanes):
    with pytest.raises(corepl.CoreplError, match=MISTAKES[statement]) as caught:
        run(statement, given=0.0, note=lanes)
    assert caught.value.place.line == LINE


FIRST = next(iter(OVERFLOWS))


@pytest.mark.parametrize("method", METHODS)
def test_every_method_goes_on(method):
    results = [run(FIRST, method=method, particles=200, iterations=200, seed=s) for s in range(10)]
    means = [result.summary()["result"]["mean"] for result in results]
    assert np.mean(means) == pytest.approx(0.625, abs=4 * stats.sem(means))
    assert all(result.runs[0].overflowed.place.line == LINE for result in results)


def test_the_count_does_not_depend_on_the_threads():
    runs = [run(FIRST, particles=200_000, threads=threads).runs[0] for threads in (1, 3)]
    assert runs[0].overflowed == runs[1].overflowed


def test_a_run_that_is_already_dead_is_not_counted(lanes):
    result = run(f"(if u < 0.25 then weight (negf inf) else ()); {FIRST}", note=lanes)
    assert result.runs[0].overflowed.executions == 0


SCALE = "let draw = lam. assume (Gaussian 0.0 (exp (assume (Uniform 0.0 1419.56)))) mexpr\n"


@pytest.mark.parametrize(
    "method", ["BPF {particles = 4000}", "Importance {particles = 4000, earlyStop = false}"]
)
def test_the_model_of_an_infer_goes_on(method, cli, write):
    text = f"{SCALE}print (float2string (distEmpiricalNormConst (infer ({method}) draw)))"
    outcome = cli("run", write("program.mc", text))
    assert math.exp(float(outcome.out)) == pytest.approx(0.5, abs=4 * 0.5 / math.sqrt(4000))


def test_a_plain_program_has_no_weight_to_lose(cli, write):
    outside = "print (float2string (foldl addf 0.0 (create 99 draw)))"
    text = f"{SCALE}infer (BPF {{particles = 10}}) draw; {outside}"
    outcome = cli("run", write("program.mc", text))
    assert outcome.status != 0 and "must be finite" in outcome.err
