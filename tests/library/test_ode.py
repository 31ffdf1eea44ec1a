"""The adaptive solvers of `ode.mc`, against SciPy and closed forms."""

import math
from functools import cache

import numpy as np
import pytest
from scipy import integrate, stats

import corepl
from corepl import frontend
from corepl.core.ir import walk
from corepl.errors import ModelFault, Source
from corepl.results.findings import Kind
from corepl.specialise import specialise

import one_pass

SOLVERS = ["odeSolve", "odeSolveStiff"]
each_solver = pytest.mark.parametrize("solver", SOLVERS)

# The slopes, in CorePPL and in Python, then a start and some times.
PREDATORS = (
    "match y with [u, v] in [(0.55 - 0.028 * v) * u, (0.024 * u - 0.8) * v]",
    lambda _, y: [(0.55 - 0.028 * y[1]) * y[0], (0.024 * y[0] - 0.8) * y[1]],
    [33.0, 6.0],
    [0.5, 3.0, 10.0, 20.0],
)
FORCED = (
    "map (lam x. (cos t - t * x) * x + sqrt t) y",
    lambda t, y: (np.cos(t) - t * y) * y + np.sqrt(t),
    [1.0],
    [1.0, 5.0],
)
CHAIN = (
    "mapi (lam i. lam x. (if i == 0 then 0.0 else 2.0 * get y (i - 1)) - x) y",
    lambda _, y: 2 * np.append(0, y[:-1]) - y,
    [1.0] + [0.0] * 6,
    [0.1, 4.0],
)
ROBERTSON = (
    "match y with [a, b, c] in "
    "[1e4 * b * c - 0.04 * a, 0.04 * a - 1e4 * b * c - 3e7 * b * b, 3e7 * b * b]",
    lambda _, y: (
        np.array([[1, -1, 0], [-1, 1, -1], [0, 0, 1]])
        @ [1e4 * y[1] * y[2], 0.04 * y[0], 3e7 * y[1] ** 2]
    ),
    [1.0, 0.0, 0.0],
    [0.4, 40.0, 4e3, 4e5],
)
VAN_DER_POL = (
    "match y with [x, v] in [v, 1000.0 * (1.0 - x * x) * v - x]",
    lambda _, y: [y[1], 1000 * (1 - y[0] ** 2) * y[1] - y[0]],
    [2.0, 0.0],
    [500.0, 1000.0, 2000.0],
)
PROBLEMS = {
    "predators": PREDATORS,
    "forced": FORCED,
    "chain": CHAIN,
    "robertson": ROBERTSON,
    "van der Pol": VAN_DER_POL,
}


def model_of(expression, *data):
    declared = "".join(f"external {each}\n" for each in data)
    return one_pass.compile_source(f'include "ode.mc"\n{declared}mexpr weight 0.0;\n{expression}')


def value_of(model, **data):
    (found,) = model.run(1, data=data).samples
    return np.array(list(found))


@pytest.mark.parametrize("length_is_known", [True, False])
@pytest.mark.parametrize(
    ("solver", "name"),
    [("odeSolve", name) for name in list(PROBLEMS)[:3]] + [("odeSolveStiff", n) for n in PROBLEMS],
)
def test_the_error_follows_the_tolerance(solver, name, length_is_known):
    code, slopes, start, times = PROBLEMS[name]
    model = model_of(
        f"{solver} {{odeDefaults with relative = tolerance, absolute = tolerance}} "
        f"(lam t. lam y. {code}) (0.0, {start if length_is_known else 'start'}) times",
        "tolerance : Float",
        "start : [Float]",
        "times : [Float]",
    )
    exact = integrate.solve_ivp(
        slopes, (0, times[-1]), start, "LSODA", times, rtol=1e-13, atol=1e-14
    ).y.T
    for tolerance in 1e-5, 1e-9:
        found = value_of(model, tolerance=tolerance, start=start, times=times)
        # The tolerance holds for each step, and the errors of the steps add up.
        assert found == pytest.approx(exact, rel=30 * tolerance, abs=30 * tolerance)


@each_solver
@pytest.mark.parametrize("times", [[], [1.0], [1.0, 1.0, 2.0, 2.0], [3.0, -1.0, 0.0]])
def test_times_may_repeat_or_go_back(solver, times):
    found = value_of(decay(solver), times=times)
    assert found == pytest.approx(np.exp(1 - np.array(times)), rel=1e-4)


@cache
def decay(solver):
    code = f"join ({solver} odeDefaults (lam. map negf) (1.0, [1.0]) times)"
    return model_of(code, "times : [Float]")


@each_solver
@pytest.mark.parametrize(("y0", "t1"), [(2.0, 3.0), (0.0, 3.0), (2.0, 0.5)])
def test_derivatives(solver, y0, t1):
    """At y0 = 0 nothing moves, so only the tangents can tell the solver to take short steps."""
    model = model_of(
        f"""let solve = lam p. match p with [k, y0, t0, t1] in head (last ({solver}
          {{odeDefaults with relative = 1e-9, absolute = 1e-9}}
          (lam. map (mulf (-k))) (t0, [y0]) [0.5 * (t0 + t1), t1])) in
        let along = lam i. lam f : [Float] -> Float. lam p.
          diff f p (create 4 (lam j. if i == j then 1.0 else 0.0)) in
        snoc (create (length p) (lam i. along i solve p)) (along 1 (along 3 solve) p)""",
        "p : [Float]",
    )
    k, t0 = 0.8, 0.5
    factor = math.exp(-k * (t1 - t0))
    exact = factor * np.array([-(t1 - t0) * y0, 1, k * y0, -k * y0, -k])
    assert value_of(model, p=[k, y0, t0, t1]) == pytest.approx(exact, abs=1e-7)


def test_a_very_stiff_equation_takes_few_steps():
    """Prothero and Robinson's, whose solution is sin t at any stiffness."""
    solve = """lam t. head (head (odeSolveStiff {odeDefaults with maxSteps = 200}
      (lam t. map (lam y. cos t - 1e8 * (y - sin t))) (0.0, [0.0]) [t]))"""
    found = value_of(model_of(f"let solve = {solve} in [solve 5.0, diff solve 5.0 1.0]"))
    assert found == pytest.approx([math.sin(5), math.cos(5)], abs=1e-5)


@each_solver
def test_a_short_state_is_allocated_only_as_an_output(solver):
    text = f"""include "ode.mc" external times : [Float]
    mexpr {solver} odeDefaults (lam t. lam y. {ROBERTSON[0]}) (0.0, {ROBERTSON[2]}) times"""
    program = frontend.deep_call(lambda: specialise(frontend.load(Source("m.mc", text)).program))
    ops = [stmt.op for body in program.bodies() for stmt in walk(body)]
    assert [op for op in ops if op in ("sequence", "create", "snoc")] == ["sequence", "snoc"]


# y' = a y^2 from 1 blows up at t = 1 / a. y' = -exp (40 a) y is too stiff for 100 steps if a > 0.2.
BLOWS_UP = "odeDefaults (lam. map (lam y. a * y * y)) (0.0, [1.0]) [4.0]"
TOO_STIFF = (
    "{odeDefaults with maxSteps = 100} "
    "(lam. map (mulf (if a < 0.25 then -1.0 else -1e6))) (0.0, [1.0]) [4.0]"
)


@pytest.mark.parametrize("method", ["is-lw", "smc-bpf", "smc-tempered"])
@pytest.mark.parametrize(
    "call", [f"odeSolve {BLOWS_UP}", f"odeSolveStiff {BLOWS_UP}", f"odeSolve {TOO_STIFF}"]
)
def test_a_run_whose_solver_gives_up_has_weight_zero(call, method):
    text = f'include "ode.mc" mexpr let a = assume (Uniform 0.0 1.0) in {call}; weight 0.0; a'
    count = 4000
    result = corepl.compile_source(text, method=method).run(count, seed=1)
    assert result.log_z == pytest.approx(math.log(0.25), abs=4 * math.sqrt(3 / count))
    assert max(np.array(result.samples)[np.array(result.weights) > 0]) < 0.2501
    assert Kind.OVERFLOWED in {finding.kind for finding in result.findings}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (BLOWS_UP, "blows up"),
        (TOO_STIFF, "more than `maxSteps`"),
        ("odeDefaults (lam. lam. [nan]) (0.0, [1.0]) [4.0]", "slope is NaN"),
        ("odeDefaults (lam. lam. [a, a]) (0.0, [1.0]) [4.0]", "one slope for each"),
        ("odeDefaults (lam. lam y. y) (0.0, [1.0]) [inf]", "must be finite"),
        ("{odeDefaults with absolute = 0.0} (lam. lam y. y) (0.0, [1.0]) [a]", "tolerance"),
    ],
)
def test_where_no_draw_is_to_blame_giving_up_is_a_fault(call, message):
    with pytest.raises(ModelFault, match=message) as fault:
        model_of(f"odeSolve {call}", "a : Float").run(1, data={"a": 0.5})
    assert call in fault.value.place.text


def test_only_the_models_of_a_plain_program_have_weights_to_lose(write, cli):
    text = f"""include "ode.mc"
    let solve = lam a. odeSolve {BLOWS_UP}; a
    mexpr
    let posterior =
      infer (Importance {{particles = 100}}) (lam. solve (assume (Uniform 0.0 1.0))) in
    dprint (expectation posterior < 0.25);
    solve (assume (Uniform 0.5 1.0))"""
    outcome = cli("run", write("m.mc", text), "--seed", 1)
    assert outcome.out == "true"
    assert "m.mc:2:" in outcome.err
    assert "blows up" in outcome.err


@each_solver
@pytest.mark.parametrize("is_printed", [False, True])
def test_a_rate_is_inferred(solver, is_printed, write):
    text = f"""include "ode.mc" external times : [Float]
    mexpr
    let k = assume (Exponential 1.0) in
    iter (lam y. observe 0.4 (Gaussian (head y) 0.2))
      ({solver} odeDefaults (lam. map (mulf (-k))) (0.0, [1.0]) times);
    k"""
    if is_printed:
        text = corepl.emit(write("m.mc", text), "transformed")
    times, count = np.array([0.5, 1.0, 2.0]), 20_000

    def moment(power):
        def weighed(k):
            return stats.norm.pdf(0.4, np.exp(-k * times), 0.2).prod() ** power * math.exp(-k)

        return integrate.quad(weighed, 0, 50)[0]

    result = corepl.compile_source(text, method="is-lw").run(count, seed=1, data={"times": times})
    error = math.sqrt((moment(2) / moment(1) ** 2 - 1) / count)
    assert result.log_z == pytest.approx(math.log(moment(1)), abs=4 * error)


@pytest.mark.parametrize(
    "solve",
    [
        *(f"head (head ({solver} odeDefaults f (0.0, [1.0]) [t]))" for solver in SOLVERS),
        "head (solveode (RK4 {add = zipWith addf, smul = lam h. map (mulf h)}) f (0.0, [1.0]) t).1",
        "diff (lam y. head (head (odeSolve odeDefaults f (0.0, [y]) [t]))) 0.0 1.0",
    ],
)
def test_gradients_pass_through_a_solver(solve):
    """The log of the solution is -e^a e^b, so the posterior of a and b is Gaussian."""
    text = f"""include "ode.mc"
    mexpr
    let a = assume (Gaussian 0.0 0.3) in
    let b = assume (Gaussian 0.0 0.3) in
    let f = lam. map (mulf (-(exp a))) in
    let t = exp b in
    observe 0.5 (Gaussian (log (-(log ({solve})))) 0.1);
    a"""
    model = corepl.compile_source(text, method="mcmc-nuts")
    results = [model.run(300, seed=seed) for seed in range(12)]
    # A wrong gradient leaves NUTS right, but makes its steps very short.
    assert min(run.diagnostics["step_size"] for each in results for run in each.runs) > 0.3
    means = [np.mean(result.samples) for result in results]
    assert np.mean(means) == pytest.approx(0.5 * 0.09 / 0.19, abs=4 * stats.sem(means))


def test_nuts_stays_where_the_solution_exists():
    text = f"""include "ode.mc"
    mexpr let a = assume (Gaussian 0.0 0.2) in
    weight (0.0 * head (head (odeSolve {BLOWS_UP}))); a"""
    model = corepl.compile_source(text, method="mcmc-nuts")
    means = [np.mean(model.run(300, seed=seed).samples) for seed in range(12)]
    exact = stats.truncnorm(-np.inf, 0.25 / 0.2, scale=0.2).mean()
    assert np.mean(means) == pytest.approx(exact, abs=4 * stats.sem(means))


def test_a_programs_own_file_of_that_name_wins(write):
    write("ode.mc", "let own = 7")
    assert list(one_pass.compile(write("m.mc", 'include "ode.mc" mexpr own')).run(1).samples) == [7]
