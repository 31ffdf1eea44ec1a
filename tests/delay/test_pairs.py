"""Each conjugate pair against quadrature, with a checkpoint between its observations."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
import pytest
from scipy import stats

import corepl

MODES = ["static", "dynamic"]


class Pair(NamedTuple):
    """`child` is a distribution in terms of `x`, and `law` the same for SciPy."""

    prior: str
    density: object
    child: str
    law: object
    seen: tuple
    summary: str = "x"


BETA = "Beta 2.5 1.5", stats.beta(2.5, 1.5)
GAMMA = "Gamma 2.7 0.6", stats.gamma(2.7, scale=0.6)
INVERSE = "InverseGamma 3.2 2.0", stats.invgamma(3.2, scale=2)
DIRICHLET = "Dirichlet [2.5, 1.5]", stats.beta(2.5, 1.5)
PAIRS = [
    Pair(*BETA, "Bernoulli x", stats.bernoulli, (True, False)),
    Pair(*BETA, "Bernoulli (1.0 - x)", lambda x: stats.bernoulli(1 - x), (True, True)),
    Pair(*BETA, "Binomial 7 x", lambda x: stats.binom(7, x), (2, 6)),
    Pair(*BETA, "Geometric x", lambda x: stats.nbinom(1, x), (3, 0)),
    Pair(*BETA, "NegativeBinomial 2.5 (1.0 - x)", lambda x: stats.nbinom(2.5, 1 - x), (4, 1)),
    Pair("Uniform 0.0 1.0", stats.uniform(), "Binomial 3 x", lambda x: stats.binom(3, x), (0, 1)),
    Pair(*GAMMA, "Poisson (1.7 * x)", lambda x: stats.poisson(1.7 * x), (4, 0)),
    Pair(*GAMMA, "Exponential (x / 3.0)", lambda x: stats.expon(scale=3 / x), (0.4, 2.5)),
    Pair("Exponential 0.7", stats.expon(scale=1 / 0.7), "Poisson x", stats.poisson, (2, 3)),
    Pair("Chi2 3", stats.chi2(3), "Poisson x", stats.poisson, (2, 3)),
    Pair(*INVERSE, "Exponential (1.0 / x)", lambda x: stats.expon(scale=x), (0.4, 2.5)),
    Pair(
        *INVERSE,
        "Gaussian 0.5 (sqrt (2.0 * x))",
        lambda x: stats.norm(0.5, (2 * x) ** 0.5),
        (1.0, -2.0),
    ),
    Pair(*GAMMA, "Gaussian 0.5 (3.0 / sqrt x)", lambda x: stats.norm(0.5, 3 / x**0.5), (1.0, -2.0)),
    Pair(
        *GAMMA,
        "Gaussian 0.5 (pow (4.0 * x) -0.5)",
        lambda x: stats.norm(0.5, (4 * x) ** -0.5),
        (1.0, 0.2),
    ),
    Pair(
        "Gaussian 1.0 2.0",
        stats.norm(1, 2),
        "Gaussian (3.0 - negf (0.5 * (x + 1.0) - x / 4.0)) 0.7",
        lambda x: stats.norm(3.5 + x / 4, 0.7),
        (2.0, 4.5),
    ),
    Pair(*DIRICHLET, "Categorical x", lambda x: stats.bernoulli(1 - x), (1, 0), "get x 0"),
    Pair(*DIRICHLET, "Multinomial 5 x", lambda x: stats.binom(5, x), ([1, 4], [3, 2]), "get x 0"),
]


def literal(value):
    return str(value).lower()


def likelihood(pair, x, value):
    law, value = pair.law(x), value[0] if isinstance(value, list) else value
    return law.pmf(value) if hasattr(law.dist, "pmf") else law.pdf(value)


def integral(pair, function):
    """Over the prior, by Gauss-Legendre panels that narrow towards the tails."""
    tails = np.logspace(-15, -1, 29)
    edges = pair.density.ppf([*tails, 0.3, 0.5, 0.7, *(1 - tails[::-1])])
    points, weights = np.polynomial.legendre.leggauss(24)
    halves = np.diff(edges)[:, None] / 2
    x = edges[:-1, None] + halves * (points + 1)
    return np.sum(halves * weights * pair.density.pdf(x) * function(x))


def is_low(pair):
    """A test of the child `y`, and its probability given `x`."""
    first = pair.seen[0]
    if isinstance(first, bool):
        return "!y", lambda x: pair.law(x).cdf(0)
    bound = first[0] if isinstance(first, list) else 0 if "Categorical" in pair.child else first
    return f"{'get y 0' if isinstance(first, list) else 'y'} <= {bound}", lambda x: pair.law(x).cdf(
        bound
    )


@cache
def compiled(mode):
    """`between` is what happens between the observations: nothing, a drawn child, or a draw."""
    cases = [
        f"""if pair == {number} then
          let x = assume ({pair.prior}) in
          observe {literal(pair.seen[0])} ({pair.child});
          (if between == 1 then
             let y = assume ({pair.child}) in weight (if {is_low(pair)[0]} then 0.0 else -1.0)
           else if between == 2 then weight (negf (absf ({pair.summary})))
           else ());
          resample;
          observe {literal(pair.seen[1])} ({pair.child});
          sin ({pair.summary})
        else"""
        for number, pair in enumerate(PAIRS)
    ]
    text = f"external pair : Int external between : Int mexpr {' '.join(cases)} 0.0"
    return corepl.compile_source(text, method="smc-bpf", delay=mode, prune="off")


@cache
def exact(number, between):
    pair = PAIRS[number]
    chance = is_low(pair)[1]
    middle = [
        lambda x: 1.0,
        lambda x: chance(x) + (1 - chance(x)) / math.e,
        lambda x: np.exp(-abs(x)),
    ][between]

    def joint(x):
        return likelihood(pair, x, pair.seen[0]) * likelihood(pair, x, pair.seen[1]) * middle(x)

    z = integral(pair, joint)
    return math.log(z), integral(pair, lambda x: joint(x) * np.sin(x)) / z


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("number", range(len(PAIRS)), ids=[pair.child for pair in PAIRS])
def test_pair(mode, number):
    particles = 40_000
    for between in range(3):
        data = {"pair": number, "between": between}
        result = compiled(mode).run(particles, seed=number, data=data, resample_frac=1, threads=1)
        log_z, mean = exact(number, between)
        # No weight here has a coefficient of variation above 2, and a sine's sd is below 1.
        error = 2 / math.sqrt(particles)
        assert result.log_z == pytest.approx(log_z, abs=4 * error if between else 1e-7), between
        assert result.weights @ result.samples == pytest.approx(mean, abs=2 * error), between
