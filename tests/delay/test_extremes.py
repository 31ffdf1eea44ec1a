"""Scales at the ends of the Floats, which vague priors reach, give the right answer."""

import math
from functools import cache

import pytest
from scipy import stats

import one_pass

HALF = stats.norm(0, math.sqrt(2)).logpdf(0.5) - math.log(2)
# A program, its log Z and its posterior mean. `one` is 1, but the compiler does not know.
EXACT = {
    "a precise observation": (
        "let x = new 0.0 1.0 in observe 0.5 (Gaussian x (1e-200 * one)); x",
        stats.norm.logpdf(0.5),
        0.5,
    ),
    "a wide prior": (
        "let x = new 1e150 (1e200 * one) in observe 0.5 (Gaussian x 1.0); x",
        stats.norm(0, 1e200).logpdf(0),
        0.5,
    ),
    "wide priors that the data cannot tell apart": (
        """let a = new 0.0 (1e200 * one) in let b = new 0.0 (1e200 * one) in
        let see = lam y. lam x. observe y (Gaussian (a + x * b) 1.0) in
        see 0.5 0.3; see 1.5 (0.3 * one); 0.0""",
        stats.norm(0, 1e200 * math.hypot(1, 0.3)).logpdf(0) + stats.norm(0, math.sqrt(2)).logpdf(1),
        0,
    ),
    "a tiny exposure": (
        "let r = assume (Gamma 2.0 1e-9) in observe 1 (Poisson (r * 1e-9)); r * 1e9",
        math.log(2e-18),
        3,
    ),
    "a rate that is all but known": (
        """let r = assume (Gamma 1e18 1e-18) in
        observe 3 (Poisson (2.0 * r)); int2float (assume (Poisson (2.0 * r)))""",
        stats.poisson(2).logpmf(3),
        2,
    ),
    "a rate that is all but zero": (
        """let r = assume (Gamma 2.0 (1e-310 * one)) in
        observe 0 (Poisson r); weight (minf 0.0 (assume (Exponential (1e-9 * r)))); r""",
        0,
        0,
    ),
    "a rare failure": (
        "let p = assume (Beta 1e20 1.0) in observe false (Bernoulli p); p",
        math.log(1e-20),
        1,
    ),
    "a division by zero": (
        """let x = new 0.0 1.0 in
        observe 0.0 (Gaussian x 1.0); if x / (one - 1.0) > 0.0 then 1.0 else 0.0""",
        stats.norm(0, math.sqrt(2)).logpdf(0),
        0.5,
    ),
}
SAMPLED = {
    "an infinite slope": (
        "let x = new 0.0 1.0 in observe 0.5 (Gaussian (x * oneOrInfinity ()) 1.0); x",
        HALF,
        0.25,
    ),
    "an infinite slope among several": (
        """let x = new 0.0 0.6 in let y = new 0.0 0.8 in
        observe 0.5 (Gaussian (x + y * oneOrInfinity ()) 1.0); x + y""",
        HALF,
        0.25,
    ),
    "children of a vague precision": (
        """let t = assume (Gamma 0.001 1000.0) in
        foldl (lam sum. lam. sum + sin (new 0.0 (1.0 / sqrt t)) / 4.0) 0.0 (make 20 ())""",
        0,
        0,
    ),
}
CASES = EXACT | SAMPLED
HEADER = """
external which : Int
external one : Float
let new = lam mean. lam sd. assume (Gaussian mean sd)
let oneOrInfinity = lam. if assume (Bernoulli 0.5) then 1.0 else 1.0 / 0.0
mexpr
"""


@cache
def compiled(mode):
    cases = (f"if which == {i} then pow ({c[0]}) 1.0 else" for i, c in enumerate(CASES.values()))
    return one_pass.compile_source(HEADER + "\n".join(cases) + " 0.0", delay=mode, prune="off")


@pytest.mark.parametrize("mode", ["auto", "dynamic"])
@pytest.mark.parametrize("name", CASES)
def test_extreme(mode, name):
    particles, (_, log_z, mean) = 40_000, CASES[name]
    data = {"which": list(CASES).index(name), "one": 1.0}
    result = compiled(mode).run(particles, seed=1, data=data, threads=1)
    # No weight's coefficient of variation is above 1, and no result's sd above 2.
    error = 4 / math.sqrt(particles)
    assert result.log_z == pytest.approx(log_z, abs=1e-9 if name in EXACT else error)
    alive = result.weights > 0
    assert result.weights[alive] @ result.samples[alive] == pytest.approx(mean, abs=2 * error)
