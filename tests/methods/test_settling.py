"""A run with no method works until its answer is right, and says so only then."""

import math
from itertools import permutations

import numpy as np
import pytest
from scipy import integrate, special, stats

import corepl
from corepl.inference.trials import Bound
from corepl.results.verdict import Outcome, Stop


def run(source, **settings):
    return corepl.compile_source(source).run(**{"seed": 1, "threads": 1, **settings})


def assert_settled_on(result, log_z):
    assert result.settled
    assert 0 < result.log_z_se <= 0.2
    assert result.ess >= 1000
    assert abs(result.log_z - log_z) <= 4 * result.log_z_se


def assert_mean(result, mean, sd):
    assert abs(result.summary()["result"]["mean"] - mean) <= 4 * sd / math.sqrt(result.ess)


EASY = "mexpr let x = assume (Gaussian 0.0 1.0) in observe 0.5 (Laplace x 1.0); x"
EASY_LOG_Z = math.log(
    integrate.quad(lambda x: stats.norm.pdf(x) * stats.laplace.pdf(0.5, x), -9, 9, points=[0.5])[0]
)
# The data pin x to within a millionth of its prior's width.
NARROW = """mexpr let x = assume (Uniform -1000.0 1000.0) in
weight (-0.5 * pow ((x - 3.0) / 0.001) 2.0); x"""
NARROW_LOG_Z = math.log(0.001 * math.sqrt(2 * math.pi) / 2000)


def test_an_exact_model_takes_one_step():
    result = run("mexpr let p = assume (Beta 2.0 3.0) in observe true (Bernoulli p); p")
    assert [step.outcome for step in result.steps] == [Outcome.EXACT]
    assert (result.log_z, result.log_z_se) == (pytest.approx(math.log(0.4)), 0)


def test_a_plate_that_is_drawn_after_the_last_weight_is_exact():
    result = run(
        """mexpr let states = create 20 (lam. prune (Categorical [0.25, 0.75])) in
        iter (lam s. observe true (Bernoulli (get [0.9, 0.1] (pruned s)))) states;
        map (lam s. pruned s) states"""
    )
    assert [step.outcome for step in result.steps] == [Outcome.EXACT]
    assert result.log_z == pytest.approx(20 * math.log(0.3))


def test_a_delayed_variable_that_is_drawn_early_for_the_result_is_not_exact():
    """Its draws all underflow, so that their weights are equal."""
    result = run(
        """mexpr let rates = create 30 (lam. assume (Gamma 1e-9 1.0)) in
        let first = exp (get rates 0) in
        iter (lam rate. observe 1 (Poisson rate)) rates;
        first"""
    )
    assert_settled_on(result, 30 * math.log(0.5e-9))


def test_pruned_variables_that_are_drawn_early_for_the_result_are_not_exact():
    """The code has too many values to sum over, and the draws are all 0."""
    result = run(
        """mexpr recursive let draw = lam n. lam code. lam bits.
          if n == 0 then (code, bits) else
          let bit = prune (Categorical [0.9999999, 0.0000001]) in
          draw (n - 1) (2 * code + pruned bit) (snoc bits bit) in
        match draw 22 0 [] with (code, bits) in
        iter (lam bit. weight (get [0.0, 20.0] (pruned bit))) bits;
        code""",
        particles=16,
        ess=10,
        max_seconds=8,
    )
    assert Outcome.EXACT not in [step.outcome for step in result.steps]


def test_an_easy_model_settles_by_weighting_after_a_check():
    result = run(EASY)
    assert_settled_on(result, EASY_LOG_Z)
    assert result.method == "is-lw"
    assert any(step.outcome is Outcome.CHECK for step in result.steps)


def test_a_narrow_posterior_is_found_by_tempering():
    result = run(NARROW)
    assert_settled_on(result, NARROW_LOG_Z)
    assert result.method == "smc-tempered"
    assert_mean(result, 3.0, 0.001)


def test_equal_weights_do_not_hide_a_rare_alternative():
    result = run(
        """mexpr let rare = assume (Bernoulli 1e-8) in
        let x = assume (Uniform 0.0 1.0) in
        weight (if rare then 22.0 + log x else 0.0); rare"""
    )
    assert result.settled
    assert abs(result.log_z - math.log(1 + 0.5e-8 * math.exp(22))) <= 4 * result.log_z_se + 1e-6


def test_a_delayed_variable_that_is_drawn_for_a_rare_constraint_is_not_exact():
    result = run(
        """mexpr let p = assume (Beta 1.0 1.0) in
        observe true (Bernoulli p);
        weight (if p < 0.002 then 0.0 else negf inf); p"""
    )
    assert_settled_on(result, math.log(0.002**2 / 2))


def test_sorted_data_do_not_mislead_a_delayed_parameter():
    tests = [True] * 40 + [False] * 120
    source = """external tests : [Bool]
    mexpr let p = assume (Beta 1.0 1.0) in
    iter (lam t. observe t (Bernoulli (if assume (Bernoulli p) then 0.8 else 0.1))) tests; p"""
    grid = np.linspace(0, 1, 4001)
    logs = 40 * np.log(0.1 + 0.7 * grid) + 120 * np.log(0.9 - 0.7 * grid)
    weights = special.softmax(logs)
    mean = weights @ grid
    result = run(source, data={"tests": tests})
    assert_settled_on(result, special.logsumexp(logs) - math.log(4000))
    assert_mean(result, mean, math.sqrt(weights @ (grid - mean) ** 2))


def test_modes_of_unequal_mass_are_all_weighed():
    result = run(
        """mexpr let xs = create 2 (lam. assume (Gaussian 0.5 2.0)) in
        iter (lam x. weight (-0.5 * pow ((absf x - 3.0) / 0.01) 2.0)) xs; head xs"""
    )
    masses = stats.norm.pdf([3, -3], 0.5, math.hypot(2, 0.01)) * 0.01 * math.sqrt(2 * math.pi)
    assert_settled_on(result, 2 * math.log(masses.sum()))
    assert_mean(result, masses @ [3, -3] / masses.sum(), 3.0)


def test_picks_from_a_pool_are_regrown():
    """Each pick changes what later ones mean. The weight favours one order of seven items."""
    source = """mexpr
    recursive let pick = lam pool. lam rank.
      if null pool then () else
      let i = assume (UniformDiscrete 0 (length pool - 1)) in
      weight (-8.0 * absf (int2float (get pool i - rank)));
      pick (concat (subsequence pool 0 i) (subsequence pool (i + 1) (length pool))) (rank + 1)
    in pick [3, 6, 0, 5, 1, 4, 2] 0"""
    logs = [-8.0 * np.abs(np.subtract(order, range(7))).sum() for order in permutations(range(7))]
    result = run(source)
    assert result.settled
    truth = special.logsumexp(logs) - math.log(len(logs))
    assert abs(result.log_z - truth) <= 4 * result.log_z_se + 1e-4


@pytest.mark.parametrize("level", [8.0, -7.0])
def test_a_mode_far_out_in_the_prior_is_found_though_noise_explains_the_data(level):
    readings = math.exp(abs(level)) * (1 + 0.05 * np.sin(np.arange(12)))
    source = f"""external readings : [Float]
    mexpr let m = assume (Gaussian 0.0 1.0) in
    let noise = exp (assume (Gaussian 5.0 2.0)) in
    iter (lam y. observe y (Gaussian (exp ({np.sign(level)} * m)) noise)) readings; m"""
    m, log_noise = np.meshgrid(np.arange(-6, 10, 0.002), np.arange(1, 12, 0.02))
    logs = stats.norm.logpdf(m) + stats.norm.logpdf(log_noise, 5, 2)
    logs += sum(stats.norm.logpdf(y, np.exp(m), np.exp(log_noise)) for y in readings)
    log_z = special.logsumexp(logs) + math.log(0.002 * 0.02)
    assert_settled_on(run(source, data={"readings": readings}), log_z)


def test_a_far_mode_that_cannot_be_weighed_keeps_a_lower_answer_from_settling():
    readings = math.exp(8) * (1 + 0.05 * np.sin(np.arange(12)))
    source = """external readings : [Float]
    mexpr let m = assume (Gaussian 0.0 1.0) in
    let noise = exp (assume (Gaussian 5.0 2.0)) in
    let extras = create (assume (Poisson 60.0)) (lam. assume (Uniform 0.0 1.0)) in
    weight (1e-9 * foldl addf 0.0 extras);
    iter (lam y. observe y (Gaussian (exp m) noise)) readings; m"""
    result = run(source, data={"readings": readings}, max_seconds=6)
    assert not result.settled or result.summary()["result"]["mean"] > 7


XS = np.linspace(-1, 1, 21).round(1)
# Nearly a Chebyshev polynomial, so that no lower order does better than a constant.
QUARTIC = (1 - 8 * XS**2 + 8 * XS**4 + np.random.default_rng(1).normal(0, 0.1, 21)).round(3)
COEFFICIENTS = {
    "counted": "create (assume (UniformDiscrete 1 6)) flat",
    "grown": """recursive let from = lam n.
      if n == 6 then [flat ()]
      else if assume (Bernoulli (1.0 / int2float (7 - n))) then [flat ()]
      else cons (flat ()) (from (n + 1)) in from 1""",
}


def log_z_of_order(count):
    """The prior is flat over all of the likelihood, which is Gaussian in the coefficients."""
    design = np.vander(XS, count) / 0.1
    squares = np.linalg.lstsq(design, QUARTIC / 0.1)[1][0]
    volume = count / 2 * math.log(2 * math.pi) - np.linalg.slogdet(design.T @ design)[1] / 2
    peak = len(XS) * stats.norm.logpdf(0, 0, 0.1) - squares / 2
    return peak + volume - count * math.log(2000) - math.log(6)


@pytest.mark.parametrize("shape", COEFFICIENTS)
def test_an_order_that_tempering_loses_early_is_found(shape):
    result = run(f"""mexpr let flat = lam. assume (Uniform -1000.0 1000.0) in
      let cs = {COEFFICIENTS[shape]} in
      iter2 (lam x. lam y. observe y (Gaussian (foldr (lam c. lam sum. c + x * sum) 0.0 cs) 0.1))
        {XS.tolist()} {QUARTIC.tolist()};
      head cs""")
    assert_settled_on(result, special.logsumexp([log_z_of_order(n) for n in range(1, 7)]))


def test_steady_weights_of_an_empty_model_do_not_hide_a_vague_rival():
    result = run("""mexpr let isOn = assume (Bernoulli 0.5) in
      observe 6.5 (Gaussian (if isOn then assume (Uniform -1e6 1e6) else 0.0) 1.0); isOn""")
    assert_settled_on(result, math.log(0.5 * stats.norm.pdf(6.5) + 0.5 / 2e6))


SWITCHES = {
    "fair": ("assume (Bernoulli 0.5)", 0.5),
    "rare": ("assume (Bernoulli 0.002)", 0.002),
    "of many values": ("assume (UniformDiscrete 1 14) <= 6", 6 / 14),
    "after others": (
        """let count = assume (Poisson 1.0) + assume (Poisson 1.0) + assume (Poisson 1.0) in
        weight (1e-9 * int2float count);
        assume (Bernoulli 0.5)""",
        0.5,
    ),
}


@pytest.mark.parametrize("shape", SWITCHES)
def test_each_value_of_a_switch_between_priors_is_searched(shape):
    """The narrow prior fits a little and the vague one fits well, with the same draws."""
    switch, chance = SWITCHES[shape]
    result = run(f"""mexpr let width = if ({switch}) then 1e5 else 0.1 in
      let xs = create 3 (lam. assume (Uniform (negf width) width)) in
      iter (lam x. observe 7.0 (Gaussian x 1.0)) xs; width""")
    narrow = (stats.norm.sf(6.9) - stats.norm.sf(7.1)) / 0.2
    assert_settled_on(result, math.log((1 - chance) * narrow**3 + chance / 2e5**3))


def test_rare_branches_do_not_crowd_out_a_switch():
    source = """mexpr let width = if assume (Bernoulli 0.5) then 1e5 else 0.1 in
      let extras = create 10 (lam. let u = assume (Uniform 0.0 1.0) in
        if u < 0.02 then assume (Uniform 0.0 2.0) else if u < 0.04 then assume (Exponential 1.0)
        else if u < 0.06 then assume (Gamma 2.0 1.0) else assume (Uniform 0.0 1.0)) in
      weight (1e-9 * foldl addf 0.0 extras);
      let xs = create 3 (lam. assume (Uniform (negf width) width)) in
      iter (lam x. observe 7.0 (Gaussian x 1.0)) xs; width"""
    result = run(source, max_seconds=5)
    assert not result.settled or abs(result.log_z - math.log(0.5 / 2e5**3)) <= 4 * result.log_z_se


@pytest.mark.parametrize("labels", [0, 250])
def test_a_pruned_choice_between_designs_does_not_hide_the_sharper(labels):
    result = run(f"""mexpr let scale = get [0.001, 1000.0] (assume (UniformDiscrete 0 1)) in
      let xs = create 5 (lam. assume (Uniform -100.0 100.0)) in
      iter (lam x. observe 7.0 (Gaussian (scale * x) 1.0)) xs;
      iter (lam y. observe y (Gaussian (if assume (Bernoulli 0.5) then 1.0 else -1.0) 1.0))
        (make {labels} 0.0);
      scale""")
    blunt = (stats.norm.sf(6.9) - stats.norm.sf(7.1)) / 0.2
    log_z = math.log(0.5 * blunt**5 + 0.5 / 2e5**5)
    assert_settled_on(result, log_z + labels * stats.norm.logpdf(1))


def test_a_constraint_far_in_the_tail_is_reached():
    result = run(
        "mexpr let x = assume (Gaussian 0.0 1.0) in weight (if x > 6.5 then 0.0 else negf inf); x"
    )
    assert_settled_on(result, stats.norm.logsf(6.5))


def test_a_plateau_is_searched_for_a_peak():
    result = run(
        """mexpr let x = assume (Uniform 0.0 1.0) in
        weight (if absf (x - 0.3) < 1e-6 then 14.0 else 0.0); x""",
        ess=50,
    )
    assert result.settled
    assert abs(result.log_z - math.log1p(2e-6 * math.expm1(14))) <= 4 * result.log_z_se


def test_a_draw_without_assume_is_not_taken_for_exact():
    result = run("mexpr let i = randIntU 0 50000 in weight (if i == 7 then 12.0 else 0.0); i == 7")
    assert_settled_on(result, math.log1p(math.expm1(12) / 50_000))


def test_one_seed_gives_one_answer_on_any_threads():
    one, two = (run(NARROW, threads=threads) for threads in (1, 2))
    assert (one.log_z, one.summary()) == (two.log_z, two.summary())


def test_a_stricter_goal_is_met():
    result = run(EASY, accuracy=0.0008, ess=30_000)
    assert result.log_z_se <= 0.0008
    assert result.ess >= 30_000
    assert_settled_on(result, EASY_LOG_Z)


@pytest.mark.parametrize("seconds", [1e-9, 0.5])
def test_running_out_of_time_gives_no_error_bar(seconds):
    result = run(EASY, accuracy=1e-9, max_seconds=seconds)
    assert (result.settled, result.log_z_se, result.verdict.stopped) == (False, None, Stop.TIME)
    assert "--max-seconds" in result.warnings[-1]
    assert "not settled" in str(result)


def test_impossible_data_end_the_run_and_name_the_line():
    result = run("mexpr let x = assume (Uniform 0.0 1.0) in\nobserve 2.0 (Uniform 0.0 x); x")
    assert (result.log_z, result.settled) == (-math.inf, False)
    assert result.verdict.stopped is Stop.EXHAUSTED
    assert ":2:" in result.warnings[0]


def test_a_fault_far_in_the_tail_of_the_prior_does_not_end_the_run():
    result = run(
        "mexpr let x = assume (Gaussian 0.0 1.0) in observe 0.0 (Gaussian 0.0 (1.0 + 0.1 * x)); x"
    )
    z = integrate.quad(lambda x: stats.norm.pdf(x) * stats.norm.pdf(0, 0, 1 + 0.1 * x), -8, 8)[0]
    assert_settled_on(result, math.log(z))


def test_only_a_clearly_higher_estimate_contradicts():
    assert Bound(-10.0, 0.1).contradicts(-10.7, 0.1)
    assert not Bound(-10.0, 0.1).contradicts(-10.4, 0.1)
    assert not Bound(-10.0).contradicts(-14.0, 0.1)
    assert not Bound(-20.0, 0.1).contradicts(-10.0, 0.1)
