"""One Gaussian mean with an unknown variance, against the multivariate t that it implies."""

import math
import re

import numpy as np
import pytest
from scipy import stats

import corepl
from corepl.api import compiling

SHAPE, SCALE, MEAN, SPREAD = 4.0, 2.0, 0.5, 1.5
XS, YS = np.array([1.0, -2.0, 0.5]), np.array([1.2, -0.4, 2.0])
PARTICLES = 20_000
OPENING = f"""mexpr
let v = assume (InverseGamma {SHAPE} {SCALE}) in
let mu = assume (Gaussian {MEAN} ({SPREAD} * sqrt v)) in
let see = lam x. lam y. observe y (Gaussian (x * mu + 1.0) (sqrt v)) in
"""
# What happens between the second observation and the third, and whether log Z stays exact.
BETWEEN = {
    "nothing": ("()", True),
    "a checkpoint": ("resample", True),
    "a drawn child": ("weight (0.0 * sin (assume (Gaussian mu (2.0 * sqrt v))))", False),
    "the mean is drawn": ("weight (0.0 * sin mu)", False),
    "the variance is drawn": ("weight (0.0 * sin v)", False),
    "both are drawn": ("weight (0.0 * sin v * sin mu)", False),
    "some runs draw the mean": (
        "(if assume (Uniform 0.0 2.0) < 1.0 then weight (0.0 * sin mu) else ())",
        False,
    ),
}


def model(between):
    return f"{OPENING} see 1.0 1.2; see -2.0 -0.4; {between}; see 0.5 2.0; {{mu = mu, v = v}}"


@pytest.mark.parametrize("name", BETWEEN)
def test_log_z_and_the_posterior(name):
    between, is_exact = BETWEEN[name]
    compiled = corepl.compile_source(model(between), method="smc-bpf", delay="static")
    result = compiled.run(PARTICLES, runs=16, seed=1)
    shape = SCALE / SHAPE * (np.eye(3) + SPREAD**2 * np.outer(XS, XS))
    log_z = stats.multivariate_t(MEAN * XS + 1, shape, 2 * SHAPE).logpdf(YS)
    assert result.log_z == pytest.approx(log_z, abs=1e-9 if is_exact else 4.5 * result.log_z_se)
    gaps, precision = YS - 1, SPREAD**-2 + XS @ XS
    mean = (MEAN / SPREAD**2 + XS @ gaps) / precision
    scale = SCALE + (gaps @ gaps + MEAN**2 / SPREAD**2 - precision * mean**2) / 2
    variance = stats.invgamma(SHAPE + 1.5, scale=scale)
    laws = {"v": variance, "mu": stats.t(2 * SHAPE + 3, mean, math.sqrt(scale / 5.5 / precision))}
    for part, law in laws.items():
        found, error = result.summary()[part], law.std() / math.sqrt(result.ess)
        assert found["mean"] == pytest.approx(law.mean(), abs=4.5 * error)


@pytest.mark.parametrize(
    "mean",
    [
        "assume (Gaussian 1.0 (1e-20 * sqrt v))",
        "absf (assume (Gaussian 1.0 (1e-20 * sqrt v)))",
    ],
    ids=["delayed", "drawn at once"],
)
def test_noise_that_is_lost_to_rounding_does_not_shrink_the_variance(mean):
    text = f"""mexpr let v = assume (InverseGamma {SHAPE} {SCALE}) in let mu = {mean} in
    let see = lam y. observe y (Gaussian mu (sqrt v)) in
    see 1.2; weight (0.0 * sin mu); see -0.4; see 2.0"""
    compiled = corepl.compile_source(text, method="is-lw", delay="static")
    result = compiled.run(PARTICLES, runs=16, seed=1)
    log_z = stats.multivariate_t(np.ones(3), SCALE / SHAPE * np.eye(3), 2 * SHAPE).logpdf(YS)
    assert result.log_z == pytest.approx(log_z, abs=4.5 * result.log_z_se)


def test_it_needs_no_heap(write):
    text = compiling.emit(write("model.mc", model("resample")), "transformed")
    assert not re.search(r"\bref\b", text)
