"""`solveode`, against the closed forms of its methods, and `Wiener`, against Gaussian algebra."""

import math

import numpy as np
import pytest
from scipy import stats

import corepl
from corepl.errors import ModelFault

import one_pass

VECTORS = "add = zipWith addf, smul = lam h. map (mulf h)"
PAIRS = "add = lam a. lam b. (a.0 + b.0, a.1 + b.1), smul = lam h. lam a. (h * a.0, h * a.1)"
GROWTH = "(lam. lam x. x)"


def euler(h):
    """What one step multiplies the state by, in x' = x."""
    return 1 + h


def runge_kutta(h):
    return sum(h**k / math.factorial(k) for k in range(5))


TURN = runge_kutta(0.25j) ** 4
ANSWERS = {
    f"solveode (EF {{stepSize = 0.3}}) {GROWTH} (0.0, 2.0) one": (1, 2 * 1.3**3 * 1.1),
    f"solveode (EF {{stepSize = 0.25}}) {GROWTH} (one, 1.0) 0.4": (0.4, 0.75**2 * 0.9),
    f"solveode (RK4 {{stepSize = 0.5}}) {GROWTH} (0.0, 1.0) one": (1, runge_kutta(0.5) ** 2),
    f"solveode (Default {{}}) {GROWTH} (0.0, 1.0) one": (1, runge_kutta(0.05) ** 20),
    'solveode (RK4 {}) (lam. lam. error "called") (one, 7.0) 1.0': (1, 7),
    # On a function of time alone it is Simpson's rule, which is exact for a cubic.
    "solveode (RK4 {stepSize = 0.7}) (lam t. lam. t * t * t) (one, 0.0) 3.0": (3, 20),
    "solveode (EFA {stepSize = 2.0, n = 4}) (lam t. lam. t) (0.0, 0.0) 3.0": (3, 1.5 + 2.75),
    "solveode (EFA {stepSize = 2.0}) (lam t. lam. t) (one, 0.0) 0.0": (0, -1.9),
    f"solveode (RK4EC {{}}) {GROWTH} (0.0, 3.0) one": (0, 3),
    f"solveode (RK4EC {{stepSize = 0.75, ok = gtf}}) {GROWTH} (0.0, 1.0) one": (
        1,
        (runge_kutta(0.375) * runge_kutta(0.125)) ** 2,
    ),
    f"solveode (EFEC {{stepSize = one, ok = lam x. lam. x < 6.0}}) {GROWTH} (0.0, 1.0) inf": (
        2,
        euler(0.5) ** 4,
    ),
    f"foldl (lam at. lam t. solveode (EF {{}}) {GROWTH} at t) (0.0, 1.0) [0.5, one]": (
        1,
        euler(0.05) ** 20,
    ),
    f"(solveode (RK4 {{stepSize = 0.25, {PAIRS}}}) (lam. lam p : (Float, Float). (-p.1, p.0)) "
    "(0.0, (1.0, 0.0)) one).1": (TURN.real, TURN.imag),
    f"match solveode (RK4 {{stepSize = 0.25, {VECTORS}}}) (lam. lam v. [-(get v 1), get v 0]) "
    "(0.0, [1.0, 0.0]) one with (_, [x, y]) in (x, y)": (TURN.real, TURN.imag),
    # Derivatives in the initial state, in a parameter, and in the end time.
    f"diff (lam x. solveode (EF {{stepSize = 0.5}}) {GROWTH} (0.0, x) 1.0) 3.0 one": (0, 2.25),
    "diff (lam k. solveode (EF {stepSize = 0.5}) (lam. mulf k) (0.0, 1.0) 1.0) 2.0 one": (0, 2),
    f"diff (lam t. solveode (EF {{stepSize = 0.5}}) {GROWTH} (0.0, 1.0) t) 0.7 one": (1, 1.5),
    f"diff (lam t. solveode (RK4 {{}}) {GROWTH} (1.0, 4.0) t) one 1.0": (1, 4),
    f"diff (lam x. solveode (EFEC {{stepSize = one, ok = gtf}}) {GROWTH} (0.0, x) 1.0) 3.0 1.0": (
        0,
        2.25,
    ),
}


@pytest.fixture(scope="module", params=["source", "printed"])
def solutions(request, tmp_path_factory):
    text = "external one : Float\nmexpr weight 0.0; [" + ",\n".join(ANSWERS) + "]"
    if request.param == "printed":
        path = tmp_path_factory.mktemp("solveode") / "m.mc"
        path.write_text(text, "utf-8")
        text = corepl.emit(path, "transformed")
    (found,) = one_pass.compile_source(text).run(1, data={"one": 1.0}).samples
    return dict(zip(ANSWERS, found, strict=True))


@pytest.mark.parametrize("code", ANSWERS)
def test_solveode(code, solutions):
    assert tuple(solutions[code]) == pytest.approx(ANSWERS[code], abs=1e-13)


@pytest.mark.parametrize(
    ("code", "message"),
    [
        (f"solveode (RK4 {{stepSize = -0.1}}) {GROWTH} (0.0, 1.0) 1.0", "must not be negative"),
        (f"solveode (EFA {{n = 0}}) {GROWTH} (0.0, 1.0) 1.0", "must be positive"),
        ("observe sin (Wiener ())", "no density"),
        ("logObserve (Wiener ()) sin", "no density"),
        ("assume (Wiener ()) nan", "must be finite"),
    ],
)
def test_a_fault_names_its_line(code, message):
    with pytest.raises(ModelFault, match=message) as fault:
        one_pass.compile_source(f"mexpr\n{code};\n()").run(1)
    assert code in fault.value.place.text


def test_a_plain_program_prints_as_one_that_runs(write, cli):
    text = f"""mexpr
    let w = assume (Wiener ()) in
    let final = lam x.
      (solveode (EF {{stepSize = 0.5, {VECTORS}}}) (lam t. map (addf (w t))) (0.0, x) 1.0).1 in
    dprint (diff final [1.0] [1.0])"""
    assert cli("run", write("m.mc", text)).out == "[2.25]"
    again = write("again.mc", corepl.emit("m.mc", "transformed"))
    assert cli("run", again, "-m", "is-lw", "-p", 1).out.startswith("[2.25]")


def wiener_covariance(times):
    times = np.array(times)
    return np.minimum.outer(abs(times), abs(times)) * (np.multiply.outer(times, times) > 0)


@pytest.mark.parametrize(
    "draw",
    [
        "assume (Wiener ())",
        "delayed (delay (Wiener ()))",
        "assume (get (make (length times) (Wiener ())) 1)",
        "assumeDrift (if null times then Empirical [(0.0, sin)] else Wiener ()) (lam. Wiener ())",
    ],
)
def test_a_path_is_brownian_in_any_order_of_times(draw):
    times, count = [2.0, -1.0, 0.5, 3.0, 1.0, -4.0, -2.0, 0.0, 0.5], 40_000
    model = one_pass.compile_source(f"external times : [Float] mexpr map ({draw}) times")
    paths = np.array([list(p) for p in model.run(count, seed=1, data={"times": times}).samples])
    exact = wiener_covariance(times)
    errors = np.sqrt((np.outer(exact.diagonal(), exact.diagonal()) + exact**2) / count)
    assert (abs(paths.T @ paths / count - exact) <= 4 * errors).all()
    assert (paths[:, 2] == paths[:, -1]).all()


OBSERVED_PATH = """external times : [Float] external ys : [Float]
mexpr
let w = assume (Wiener ()) in
iter2 (lam t. lam y. observe y (Gaussian (w t) 0.7)) times ys;
w 1.5"""


@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("smc-bpf", {"delay": "none"}),
        ("smc-bpf", {}),
        ("smc-tempered", {"delay": "none"}),
        ("mcmc-lightweight", {"delay": "none"}),
        ("mcmc-nuts", {"delay": "none"}),
    ],
)
def test_an_observed_path_has_the_exact_posterior(method, options):
    times, ys, runs = [2.0, 1.0, 3.0, 2.0, -1.0], [1.5, 0.2, 2.5, 2.1, -0.4], 16
    prior = wiener_covariance([*times, 1.5])
    marginal = prior[:-1, :-1] + 0.49 * np.eye(len(times))
    model = corepl.compile_source(OBSERVED_PATH, method=method, **options)
    results = [model.run(3000, seed=seed, data={"times": times, "ys": ys}) for seed in range(runs)]

    def agrees(estimates, exact):
        return abs(np.mean(estimates) - exact) <= 4 * stats.sem(estimates) + 1e-9

    means = [np.average(result.samples, weights=result.weights) for result in results]
    assert agrees(means, prior[-1, :-1] @ np.linalg.solve(marginal, ys))
    if method.startswith("smc"):
        z = stats.multivariate_normal(cov=marginal).pdf(ys)
        assert agrees([math.exp(result.log_z) / z for result in results], 1.0)
