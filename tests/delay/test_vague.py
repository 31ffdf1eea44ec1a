"""What is small beside a variable with a vague prior is not lost to rounding."""

import math
from fractions import Fraction
from functools import cache
from itertools import permutations

import numpy as np
import pytest

import one_pass

PARTICLES = 4000
TERMS = """mexpr
let start = assume (Gaussian (assume (Gaussian {prior})) 1.0) in
match foldl (lam so : (Float, [Float]). lam.
  let noise = assume (Gaussian 0.0 1.0) in
  let sum = so.0 + noise in {inside}
  (sum, snoc so.1 noise)) (start, []) (make 20 ()) with (sum, noises) in
let total = assume (Gaussian sum 1.0) in
observe 1.0 (Gaussian total 1e19); {after}
observe 1.0 (Gaussian (head noises) 1.0);
[head noises, get noises 5, last noises]"""
WAYS = {
    "a wide ancestor": {},
    "a huge ancestor": {"prior": "1e18 1.0"},
    "a sum that is used on the way": {"inside": "observe 0.0 (Gaussian sum 1e25);"},
    "a sum that is drawn first": {"after": "weight (1e-9 * sin total);"},
}


def assert_moments(samples, means, sds):
    error = 4.5 / math.sqrt(PARTICLES)
    assert (samples.mean(axis=0) - means) / sds == pytest.approx(0, abs=error)
    assert samples.std(axis=0) / sds == pytest.approx(1, abs=error)


@pytest.mark.parametrize("name", WAYS)
def test_the_terms_of_a_huge_sum(name):
    text = TERMS.format(**{"prior": "0.0 1e18", "inside": "", "after": ""} | WAYS[name])
    result = one_pass.compile_source(text).run(PARTICLES, seed=1)
    assert result.ess == pytest.approx(PARTICLES)
    assert_moments(np.asarray(result.samples), [0.5, 0, 0], [math.sqrt(0.5), 1, 1])


def exact_regression(xs, ys, sd):
    """log Z, and the mean and sd of the fit at the first row, by a Kalman filter in fractions."""
    xs = np.vectorize(Fraction)(xs)
    mean, covariance, log_z = 0 * xs[0], np.diag([Fraction(sd) ** 2] * xs.shape[1]), 0.0
    for x, y in zip(xs, ys, strict=True):
        gain, miss = covariance @ x, Fraction(y) - mean @ x
        variance = 1 + x @ gain
        log_z -= (math.log(2 * math.pi * variance) + miss**2 / variance) / 2
        mean, covariance = (
            mean + gain * miss / variance,
            covariance - np.outer(gain, gain) / variance,
        )
    return log_z, float(mean @ xs[0]), math.sqrt(xs[0] @ covariance @ xs[0])


@cache
def regression(form):
    new = "assume (Gaussian 0.0 sd)"
    coefficients = f"[{', '.join([new] * 5)}]" if form == "few" else f"map (lam. {new}) (head xs)"
    return one_pass.compile_source(
        f"""external xs : [[Float]] external ys : [Float] external sd : Float
        mexpr let bs = {coefficients} in
        let fit = lam x. foldl addf 0.0 (mapi (lam j. lam b. b * get x j) bs) in
        iteri (lam i. lam y. observe y (Gaussian (fit (get xs i)) 1.0)) ys; fit (head xs)"""
    )


@pytest.mark.parametrize("form", ["few", "network"])
@pytest.mark.parametrize("seed", range(4))
def test_collinear_regressors(form, seed):
    random = np.random.default_rng(seed)
    u, v, w = random.integers(-400, 400, (3, 25)) / 64
    one, group, ys = np.ones(25), np.arange(25) % 3, random.normal(size=25)
    designs = (
        [u, v, u + v, w, u - w],
        [one, group == 0, group == 1, group == 2, random.normal(size=25)],
        [1e6 * u, v, 1e6 * u + v, one, w],
        # These are only nearly so.
        [one, 1.7e9 + 60 * np.arange(25), u, v, w],
    )
    for columns in designs:
        xs = np.array(columns, float).T
        log_z, mean, sd = exact_regression(xs, ys, 1e20)
        result = regression(form).run(PARTICLES, seed=1, data={"xs": xs, "ys": ys, "sd": 1e20})
        assert result.log_z == pytest.approx(log_z, abs=1e-4)
        assert_moments(np.asarray(result.samples), mean, sd)


@pytest.mark.parametrize("form", ["few", "network"])
@pytest.mark.parametrize("sd", [1e11, 1e20])
def test_a_regressor_that_is_a_small_difference_of_others(form, sd):
    random = np.random.default_rng(0)
    u, v, w = random.integers(-400, 400, (3, 25)) / 64
    one, start, ys = np.ones(25), 1.7e9 + 60 * np.arange(25), random.normal(size=25)
    designs = (
        [1e6 * u, v, 1e6 * u + v, one, w],
        [1e6 * u, 2**20 * v, 1e6 * u + v, one, w],
        [one, start, start + 640 * v, 640 * v, w],
        # These are only nearly collinear.
        [one, start, start + 64 * v, u, w],
        [w, *((1990.0 + np.arange(25)) ** power for power in range(4))],
    )
    for columns in designs:
        xs = np.array(columns).T
        log_z, _, _ = exact_regression(xs, ys, sd)
        for order in list(permutations(range(5)))[::7]:
            data = {"xs": xs[:, order], "ys": ys, "sd": sd}
            assert regression(form).run(1, data=data).log_z == pytest.approx(log_z, abs=1e-4)


def test_a_tight_link_to_a_vague_variable_is_no_residue():
    text = """mexpr let a = assume (Gaussian 0.0 1e20) in let b = assume (Gaussian a 1e-20) in
    let c = assume (Gaussian b 1e-20) in observe 3.0 (Gaussian (c - 0.9999 * a) 1.0); 0"""
    for delay in "auto", "dynamic":
        log_z = one_pass.compile_source(text, delay=delay).run(1).log_z
        assert log_z == pytest.approx(-math.log(1e16 * math.sqrt(2 * math.pi)), abs=1e-6)
