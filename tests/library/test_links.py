"""Densities at parameters that round to 0 or 1, against mpmath."""

from functools import cache

import mpmath
import numpy as np
import pytest
from mpmath import exp, log, mpf
from scipy import special

import corepl

import one_pass

MODERATE, FAR = [-3.0, 0.0, 0.7], [-5000.0, -720.0, -40.0, 40.0, 720.0, 5000.0]
C = 2.5

# Each way of writing a probability: its odds, and the values of x to try.
CHANCES = {
    "1.0 / (1.0 + exp (negf x))": (exp, FAR),
    "exp x / (exp x + 1.0)": (exp, FAR),
    "1.0 - 1.0 / (1.0 + exp (0.0 - x))": (lambda x: exp(-x), FAR),
    "c / (c + exp x)": (lambda x: C / exp(x), FAR),
    "let mean = c * exp x in 1.0 - mean / (3.0 + mean)": (lambda x: 3 / (C * exp(x)), FAR),
    "1.0 / (1.0 + exp x / c)": (lambda x: C / exp(x), FAR),
    "exp x * (1.0 / (exp x + exp (x / 2.0)))": (lambda x: exp(x / 2), FAR),
    "pow (1.0 + pow 10.0 x) (negf 1.0)": (lambda x: mpf(10) ** -x, FAR),
    "inverseLogit x": (exp, FAR),
    "if x < 0.0 then exp x / (1.0 + exp x) else 1.0 / (1.0 + exp (negf x))": (exp, FAR),
    "if x == 0.7 then 0.25 else inverseLogit x": (
        lambda x: mpf(1) / 3 if x == 0.7 else exp(x),
        FAR,
    ),
    "1.0 - exp (negf (0.1 + absf x))": (lambda x: mpmath.expm1(0.1 + abs(x)), FAR),
    "1.0 - exp (negf (exp x))": (
        lambda x: mpmath.expm1(exp(x)),
        [-300.0, -40.0, -11.6, -11.4, 7.0],
    ),
    "0.5 * exp (negf (x * x))": (lambda x: 1 / (2 * exp(x * x) - 1), [40.0]),
}
RATES = {
    "exp x": exp,
    "c * exp x": lambda x: C * exp(x),
    "exp (x / 2.0) / c * exp (x / 2.0)": lambda x: exp(x) / C,
}


def powers(odds, a, b):
    return -a * mpmath.log1p(1 / odds) - b * mpmath.log1p(odds)


def binomial(n, k):
    return lambda odds: log(mpmath.binomial(n, k)) + powers(odds, k, n - k)


def negative_binomial(n, k):
    return lambda odds: log(mpmath.binomial(n + k - 1, k)) + powers(odds, n, k)


OF_CHANCES = {
    "(Bernoulli p) true": binomial(1, 1),
    "(Bernoulli p) false": binomial(1, 0),
    "(Binomial 7 p) 0": binomial(7, 0),
    "(Binomial 7 p) 3": binomial(7, 3),
    "(Binomial 300000 p) 100000": binomial(300_000, 100_000),
    "(Geometric p) 2": negative_binomial(1, 2),
    "(NegativeBinomial 2.5 p) 0": negative_binomial(2.5, 0),
    "(NegativeBinomial 2.5 p) 40": negative_binomial(2.5, 40),
    "(NegativeBinomial 2.5 p) 200000": negative_binomial(2.5, 200_000),
}
OF_RATES = {
    f"(Poisson p) {k}": lambda mean, k=k: k * log(mean) - mean - mpmath.loggamma(k + 1)
    for k in (0, 3, 200_000)
}
HEADER = """external xs : [Float]
external c : Float
let inverseLogit = lam x. let odds = exp x in odds / (1.0 + odds)
mexpr
"""


def check_densities(form, parameter, laws, xs):
    densities = ", ".join(f"logObserve {law}" for law in laws)
    model = one_pass.compile_source(f"{HEADER}map (lam x. let p = {form} in [{densities}]) xs")
    found = model.run(1, data={"xs": xs, "c": C}).samples[0]
    with mpmath.workdps(40):
        expected = [[float(law(parameter(mpf(x)))) for law in laws.values()] for x in xs]
    assert np.array(found) == pytest.approx(np.array(expected), rel=1e-9, abs=1e-9)


@pytest.mark.parametrize("form", CHANCES)
def test_densities_at_a_probability(form):
    odds, far = CHANCES[form]
    check_densities(form, odds, OF_CHANCES, MODERATE + far)


@pytest.mark.parametrize("form", RATES)
def test_densities_at_a_rate(form):
    check_densities(form, RATES[form], OF_RATES, [*MODERATE, -5000.0, 12.2, 700.0])


ROWS = np.random.default_rng(1).normal(size=100)
ANSWERS = np.random.default_rng(2).random(100) < 0.5
REGRESSION = f"""external ys : [Bool]
{HEADER}let slope = assume (Gaussian 0.0 c) in
iter2 (lam x. lam y. BODY) xs ys;
slope"""


def log_logistic(logits):
    return special.log_expit(np.where(ANSWERS, logits, -logits))


BODIES = {
    "observe y (Bernoulli (inverseLogit (slope * x)))": log_logistic,
    "let p = inverseLogit (slope * x) in observe y (Bernoulli p); observe y (Bernoulli p); "
    "cancel (observe y (Bernoulli p))": log_logistic,
    # The label is summed out.
    "let z = assume (Bernoulli 0.25) in "
    "observe y (Bernoulli (inverseLogit (slope * x * (if z then 2.0 else 1.0))))": lambda logits: (
        np.logaddexp(np.log(0.25) + log_logistic(2 * logits), np.log(0.75) + log_logistic(logits))
    ),
    "let z = assume (Bernoulli (inverseLogit (slope * x))) in "
    "observe y (Bernoulli (if z then 0.9 else 0.1))": lambda logits: np.logaddexp(
        np.log(0.9) + log_logistic(logits), np.log(0.1) + log_logistic(-logits)
    ),
}


@pytest.mark.parametrize("lanes", "01")
@pytest.mark.parametrize("body", BODIES, ids=["plain", "cancel", "pruned above", "pruned below"])
def test_every_draw_from_a_wide_prior_gets_its_exact_weight(body, lanes, monkeypatch):
    monkeypatch.setenv("COREPL_LANES", lanes)
    source = REGRESSION.replace("BODY", body) + f" -- {lanes}"
    model = corepl.compile_source(source, method="is-lw")
    for sd in 1.0, 30.0, 1000.0:
        run = model.run(100, seed=1, data={"xs": ROWS, "ys": ANSWERS, "c": sd}).runs[0]
        slopes = run.words[:, 0].view(float)
        expected = BODIES[body](np.outer(slopes, ROWS)).sum(axis=1)
        assert run.log_weights == pytest.approx(expected, rel=1e-9)


def test_a_draw_survives_infinity_over_infinity():
    source = f"{HEADER}assume (Bernoulli (inverseLogit (assume (Gaussian c 1.0))))"
    model = one_pass.compile_source(source, prune="off")
    result = model.run(100, seed=1, data={"xs": [], "c": 800.0})
    assert result.log_z == 0 and all(result.samples)


@cache
def scaled(observation):
    return one_pass.compile_source(f"{HEADER}let x = assume (Gaussian 0.0 1.0) in\n{observation}")


@pytest.mark.parametrize(
    "observation",
    [
        "observe true (Bernoulli (1.0 / (1.0 + c * exp x)))",
        "observe 1 (Binomial 3 (1.0 - exp (negf c * exp x)))",
        "observe 1 (NegativeBinomial 2.0 (c * exp (negf (x * x))))",
        "observe 1 (Poisson (c * exp x))",
        "assume (Bernoulli (exp x / (c + exp x)))",
    ],
)
def test_a_negative_factor_is_an_error(observation):
    assert scaled(observation).run(100, seed=1, data={"xs": [], "c": 0.5}).log_z > -10
    with pytest.raises(corepl.CoreplError, match=r"must be") as caught:
        scaled(observation).run(100, seed=1, data={"xs": [], "c": -0.5})
    assert caught.value.place.line == 6


def test_no_exposure_gives_no_events_at_any_rate():
    model = scaled("observe 0 (Poisson (c * exp (1000.0 * x)))")
    assert model.run(100, seed=1, data={"xs": [], "c": 0.0}).log_z == 0
