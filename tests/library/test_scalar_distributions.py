"""Every scalar family against SciPy, on both sides of each switch between algorithms."""

import math
from functools import cache

import mpmath
import numpy as np
import pytest
from scipy import stats

import corepl
from corepl.core.families import FAMILIES

import one_pass

NAN, INF = math.nan, math.inf
DRAWS = 200_000
LEVELS = np.array([1e-4, 1e-3, 0.01, *np.arange(0.05, 1, 0.05), 0.99, 0.999, 0.9999])

# For each family: SciPy's version, valid parameters, and invalid ones.
CASES = {
    "Bernoulli": (stats.bernoulli, [0.3, 0, 1], [-0.1, 1.1, NAN]),
    "Binomial": (
        stats.binom,
        [(0, 0.3), (5, 0), (5, 1), (63, 0.47), (64, 0.46), (60, 0.5), (100, 0.701), (100, 0.69)]
        + [(1023, 0.2), (1024, 0.2), (2000, 1), (99_999, 0.2), (1e5, 0.2), (9e7, 1e-6)]
        + [(1e9, 2e-8), (1e9, 0.3)],
        [(-1, 0.5), (3, 1.5), (3, NAN)],
    ),
    "Poisson": (stats.poisson, [0, 0.01, 0.9, 29.9, 30, 1024, 1e5, 9e7, 1e9], [-1, NAN, INF]),
    "Geometric": (lambda p: stats.geom(p, loc=-1), [1, 0.3, 1e-9], [0, 1.5, NAN]),
    "NegativeBinomial": (
        stats.nbinom,
        [(0.4, 0.6), (3, 1), (29, 0.5), (31, 0.5), (0.5, 0.051), (0.5, 0.049), (2e6, 1 - 1e-6)]
        + [(5e4, 0.5)],
        [(-1, 0.5), (2, 0), (NAN, 0.5)],
    ),
    "BetaBinomial": (
        stats.betabinom,
        [(0, 1, 1), (10, 2, 4), (64, 7.5, 0.5), (65, 7.5, 0.5), (20, 0.001, 0.001)]
        + [(64, 9000, 900), (64, 9000, 1100), (5000, 2, 3), (1e5, 2, 3)],
        [(-1, 1, 1), (3, 0, 1), (3, 1, NAN)],
    ),
    "UniformDiscrete": (
        lambda low, high: stats.randint(int(low), int(high) + 1),
        [(3, 3), (-2, 4), (0, 65535), (0, 65536), (-1e15, 1e15)],
        [(2, 1)],
    ),
    "Uniform": (
        lambda low, high: stats.uniform(low, high - low),
        [(-1, 3)],
        [(2, 1), (0, INF), (NAN, 1)],
    ),
    "Reciprocal": (stats.loguniform, [(0.1, 50), (1, 1.5), (1e-200, 1e200)], [(0, 1), (2, 1)]),
    "Gaussian": (stats.norm, [(1, 2), (0, 1e-200)], [(0, 0), (0, -1), (0, NAN), (NAN, 1)]),
    "LogNormal": (
        lambda mu, sigma: stats.lognorm(sigma, scale=math.exp(mu)),
        [(1, 0.5)],
        [(0, 0), (NAN, 1)],
    ),
    "Exponential": (lambda rate: stats.expon(scale=1 / rate), [2.5], [0, -1, NAN]),
    "Gamma": (
        lambda shape, scale: stats.gamma(shape, scale=scale),
        [(0.001, 2), (0.99, 2), (1, 2), (1.01, 2), (3, 0.5), (99_999.5, 1), (1e5, 1), (1e9, 3)],
        [(0, 1), (1, 0), (NAN, 1), (INF, 1)],
    ),
    "InverseGamma": (
        lambda shape, scale: stats.invgamma(shape, scale=scale),
        [(0.5, 2), (3, 2), (2000, 5)],
        [(0, 1), (1, NAN)],
    ),
    "Chi2": (stats.chi2, [1, 2, 7], [0]),
    "Beta": (
        stats.beta,
        [(2, 4), (1, 1), (0.5, 0.5), (0.001, 0.001), (0.02, 0.05), (0.001, 5), (5e4, 49_999.5)]
        + [(5e4, 5e4), (1, 2000), (1e9, 2e9)],
        [(0, 1), (1, NAN), (INF, 1)],
    ),
    "Lomax": (lambda shape, scale: stats.lomax(shape, scale=scale), [(2.5, 3)], [(0, 1), (1, 0)]),
    "StudentT": (
        stats.t,
        [(0.5, 1, 2), (4, -1, 0.5), (199_999, 0, 1), (2e5, 0, 1), (1e12, 0, 1)],
        [(0, 0, 1), (1, NAN, 1), (1, 0, 0)],
    ),
    "Laplace": (stats.laplace, [(1, 2)], [(0, 0), (NAN, 1)]),
    "Cauchy": (stats.cauchy, [(1, 2)], [(0, 0), (NAN, 1)]),
}

# The compiler takes other paths when it knows the parameters.
LITERALS = [
    ("Gaussian", (1, 2)),
    ("Gamma", (1, 2)),
    ("Gamma", (6, 0.5)),
    ("Beta", (2, 4)),
    ("Binomial", (10, 0.7)),
    ("Poisson", (3,)),
]

FROM_FLOAT = {"Float": "{}", "Int": "(roundfi {})", "Bool": "({} > 0.5)"}
TO_FLOAT = {"Float": "{}", "Int": "int2float ({})", "Bool": "if {} then 1.0 else 0.0"}

HEADER = """external choice : Int
external given : [Option Float]
external points : [Float]
external count : Int
mexpr let parameters = map (optionGetOr nan) given in
"""


def cases(column):
    return [
        pytest.param(name, tuple(np.atleast_1d(values).tolist()), id=f"{name} {values}")
        for name, row in CASES.items()
        for values in row[column]
    ]


def line_for(number, name, arguments):
    family = FAMILIES[name]
    typed = zip(family.parameters.values(), arguments, strict=False)
    law = " ".join([name, *(FROM_FLOAT[kind].format(text) for kind, text in typed)])
    draw = TO_FLOAT[family.value].format(f"assume ({law})")
    point = FROM_FLOAT[family.value].format("x")
    mean = f"expectation ({law})" if family.value == "Float" else "0.0"
    densities = f"map (lam x. logObserve ({law}) {point}) points"
    return f"if choice == {number} then (create count (lam. {draw}), {densities}, {mean}) else\n"


@cache
def model():
    """One line for each family, and then one for each of `LITERALS`."""
    laws = [(name, [f"(get parameters {i})" for i in range(3)]) for name in CASES]
    laws += [(name, [repr(float(value)) for value in values]) for name, values in LITERALS]
    lines = "".join(line_for(number, *law) for number, law in enumerate(laws))
    return one_pass.compile_source(f"{HEADER}{lines}never", delay="none", prune="off")


def run(choice, parameters=(), points=(), count=0):
    data = {
        "choice": list(CASES).index(choice) if isinstance(choice, str) else choice,
        "given": np.array(parameters, float),
        "points": np.array(points, float),
        "count": count,
    }
    draws, densities, mean = model().run(1, seed=1, data=data).samples[0]
    return np.array(draws), np.array(densities), mean


def is_discrete(name):
    return FAMILIES[name].value != "Float"


def quantiles(law):
    """Those that a Float can tell apart from the ends of the support."""
    points = np.unique(law.ppf(LEVELS))
    if hasattr(law, "pdf"):
        points = points[(np.abs(points) > 1e-290) | (law.support()[0] < 0)]
        points = points[points < law.support()[1] * (1 - 1e-13)]
    return points


def check_draws(law, draws, points):
    with np.errstate(divide="ignore"):
        expected = law.cdf(points)
    found = np.searchsorted(np.sort(draws), points, side="right") / len(draws)
    error = np.sqrt(np.maximum(expected * (1 - expected), 0) / len(draws))
    assert np.all(np.abs(found - expected) <= 4.5 * error + 1e-12), (found - expected) / error
    assert law.support()[0] <= draws.min() and draws.max() <= law.support()[1]


def check_law(choice, name, values):
    law = CASES[name][0](*values)
    with np.errstate(divide="ignore"):
        inside = quantiles(law)
    outside = [] if name == "Bernoulli" else [-3, 0, 1, 2, 70] if is_discrete(name) else [-3, 1.7]
    points = np.concatenate([inside, outside, [0, 1] if name in ("Bernoulli", "Beta") else []])
    draws, densities, mean = run(choice, values, points, DRAWS)
    check_draws(law, draws, inside)
    with np.errstate(all="ignore"):
        expected = law.logpmf(points) if is_discrete(name) else law.logpdf(points)
    # SciPy subtracts log-gammas, so its own error grows with the parameters.
    slack = 1e-14 * min(max(values), 1e10)
    assert densities == pytest.approx(expected, rel=1e-10, abs=1e-10 + abs(slack))
    if not is_discrete(name) and np.isfinite(law.mean()):
        assert mean == pytest.approx(law.mean())


@pytest.mark.parametrize(("name", "values"), cases(1))
def test_draws_density_and_mean_match_scipy(name, values):
    check_law(name, name, values)


@pytest.mark.parametrize(("name", "values"), cases(1))
def test_densities_at_the_edges_of_the_support(name, values):
    law = CASES[name][0](*values)
    edges = np.array(law.support(), float)
    finite = edges[np.isfinite(edges)]
    with np.errstate(all="ignore"):
        expected = law.logpmf(finite) if is_discrete(name) else law.logpdf(finite)
    assert run(name, values, finite)[1] == pytest.approx(expected, rel=1e-6, abs=1e-8)
    if name != "Bernoulli":
        beyond = np.nextafter(edges, [-INF, INF])
        if is_discrete(name):
            beyond = (edges + [-1, 1])[np.isfinite(edges)]
        assert set(run(name, values, beyond)[1]) == {-INF}


@pytest.mark.parametrize(
    ("observation", "expected"),
    [
        ("0.0 (Gamma 1.0 0.5)", math.log(2)),
        ("0.0 (Chi2 2)", math.log(0.5)),
        ("0.0 (Gamma 200000.0 1.0)", -INF),
        ("0.0 (Laplace 0.0 1e308)", -math.log(2) - math.log(1e308)),
        ("0.0 (Cauchy 0.0 1e308)", -math.log(math.pi) - math.log(1e308)),
        ("0 (UniformDiscrete -9000000000000000000 9000000000000000000)", -math.log(18e18)),
        ("[0.0, 1.0] (Dirichlet [1.0, 3.0])", math.log(3)),
        ("[0.0, 0.0, 1.0] (Dirichlet [0.5, 2.0, 1.0])", -INF),
        ("[inf, 0.0] (MultivariateGaussian [0.0, 0.0] [[1.0, 0.0], [0.0, 1.0]])", -INF),
        ("[0, 3] (Multinomial 3 [0.0, 1.0])", 0),
    ],
)
def test_observations_at_an_edge(observation, expected):
    log_z = one_pass.compile_source(f"mexpr observe {observation}").run(1).log_z
    assert log_z == pytest.approx(expected)


@pytest.mark.parametrize(
    ("family", "law"),
    [
        ("Gaussian", stats.norm),
        ("Laplace", stats.laplace),
        ("Cauchy", stats.cauchy),
        ("StudentT 4.0", stats.t(4)),
    ],
)
def test_a_tiny_scale(family, law):
    model = one_pass.compile_source(f"""external xs : [Float] external scale : Float mexpr
    let one = assume (Uniform 1.0 1.0000000001) in
    iter (lam x. observe x ({family} 0.0 (scale * one))) xs""")
    steps = np.arange(-10, 11)
    for scale in 5e-324, 1e-310, 1e-200:
        found = model.run(16, data={"xs": steps * scale, "scale": scale}).log_z
        assert found == pytest.approx((law.logpdf(steps) - math.log(scale)).sum())


def test_a_heavy_tail_far_from_a_tiny_scale():
    log_z = one_pass.compile_source("mexpr observe 2.0 (Cauchy 0.0 1e-320)").run(1).log_z
    assert log_z == pytest.approx(math.log(1e-320) - math.log(4 * math.pi))


@pytest.mark.parametrize("number", range(len(LITERALS)))
def test_literal_parameters_give_the_same_law(number):
    check_law(len(CASES) + number, *LITERALS[number])


@pytest.mark.parametrize(("name", "values"), cases(2))
def test_invalid_parameters_are_located_errors(name, values):
    with pytest.raises(corepl.CoreplError, match=f"{name}|too large") as fault:
        run(name, values, count=1)
    assert fault.value.place.line == HEADER.count("\n") + 1 + list(CASES).index(name)


@pytest.mark.parametrize(
    ("name", "values", "points"),
    [
        ("Gaussian", (0, 1), [*np.linspace(-3.6, 3.6, 200), -4.2, -3.9, -3.7, 3.7, 3.9, 4.2]),
        ("Exponential", (1,), [*np.linspace(0.001, 7.6, 200), 7.8, 8.5, 9.5, 11]),
    ],
)
def test_ziggurats_are_right_in_their_wedges_and_tails(name, values, points):
    law = CASES[name][0](*values)
    draws = run(name, values, count=3_000_000)[0]
    edges = np.array([-INF, *sorted(points), INF])
    expected = np.diff(law.cdf(edges)) * len(draws)
    assert stats.chisquare(np.histogram(draws, edges)[0], expected).pvalue > 1e-4
    check_draws(law, draws, edges[1:-1])


def test_beta_binomial_with_a_billion_trials_follows_its_beta():
    law = stats.beta(2, 3)
    check_draws(law, run("BetaBinomial", (1e9, 2, 3), count=DRAWS)[0] / 1e9, quantiles(law))


def test_degenerate_laws_are_point_masses():
    for name, values, point in [("Uniform", (2, 2), 2), ("NegativeBinomial", (0, 0.01), 0)]:
        draws, densities, _ = run(name, values, [point, 1, 50], 10)
        assert set(draws) == {point}
        assert list(densities) == [0, -INF, -INF]


def test_what_vague_priors_draw_gives_no_nan_or_infinite_density():
    assert np.all(run("Poisson", [INF], [0, 1, 5000])[1] < -1e300)
    expected = -0.7 * math.log(1e-20) - math.lgamma(0.3) - 0.3 * math.log(1e308)
    assert run("Gamma", (0.3, 1e308), [1e-20])[1][0] == pytest.approx(expected)
    flips = run("BetaBinomial", (1, 2.3e-308, 2.3e-308), count=10_000)[0]
    assert flips.mean() == pytest.approx(0.5, abs=4 * 0.005)
    halves = run("BetaBinomial", (5000, 1e-300, 1e-300), [0, 5000])[1]
    assert halves == pytest.approx([math.log(0.5)] * 2)
    assert run("StudentT", (1e-300, 0, 1e-300), [1])[1][0] < -600
    assert run("Lomax", (7, 2.3e-308), [1])[1][0] < -4000


@pytest.mark.parametrize("name", ["Gamma", "Beta", "InverseGamma"])
def test_draws_at_tiny_shapes_have_a_finite_density(name):
    draws = run(name, (0.001, 0.001), count=1000)[0]
    assert np.isfinite(run(name, (0.001, 0.001), draws)[1]).all()


@pytest.mark.parametrize(
    ("name", "values", "x", "density"),
    [
        ("Poisson", [1e12], 1e12 + 1e6, lambda m, k: m**k * mpmath.exp(-m) / mpmath.factorial(k)),
        (
            "Binomial",
            [1e12, 0.25],
            2.5e11 + 1e5,
            lambda n, p, k: mpmath.binomial(n, k) * p**k * (1 - p) ** (n - k),
        ),
        (
            "NegativeBinomial",
            [1e12, 0.5],
            1e12 + 1e6,
            lambda n, p, k: mpmath.binomial(n + k - 1, k) * p**n * (1 - p) ** k,
        ),
        (
            "BetaBinomial",
            [1e12, 2e11, 6e11],
            2.5e11 + 1e5,
            lambda n, a, b, k: (
                mpmath.binomial(n, k) * mpmath.beta(a + k, b + n - k) / mpmath.beta(a, b)
            ),
        ),
        (
            "Gamma",
            [1e12, 1],
            1e12 + 1e6,
            lambda k, _, x: x ** (k - 1) * mpmath.exp(-x) / mpmath.gamma(k),
        ),
        (
            "Beta",
            [1e12, 3e12],
            0.25 + 2**-22,
            lambda a, b, x: x ** (a - 1) * (1 - x) ** (b - 1) / mpmath.beta(a, b),
        ),
    ],
)
def test_densities_stay_accurate_at_huge_parameters(name, values, x, density):
    with mpmath.workdps(40):
        expected = float(mpmath.log(density(*map(mpmath.mpf, [*values, x]))))
    assert run(name, values, [x])[1][0] == pytest.approx(expected, abs=1e-9)
