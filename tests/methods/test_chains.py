"""Markov chains keep their target, also where the number of variables changes."""

import math
from pathlib import Path

import numpy as np
import pytest
from scipy import special, stats

import corepl

import one_pass
from known_answers import SUM, log_masses_of_counts

HERE = Path(__file__).parent


@pytest.mark.parametrize(
    ("method", "settings"),
    [
        ("mcmc-lightweight", {"particles": 300_000}),
        ("pmcmc-pimh", {"particles": 3, "iterations": 60_000}),
    ],
)
def test_the_posterior_of_a_number_of_variables(method, settings):
    model = corepl.compile_source(SUM, method=method, delay="none")
    result = model.run(seed=1, runs=2, threads=2, **settings)
    exact, found = special.softmax(log_masses_of_counts()), result.summary()["result"]
    assert found["r_hat"] < 1.01 and found["ess"] > 5000
    for count in range(1, 7):
        error = math.sqrt(exact[count] * (1 - exact[count]) / found["ess"])
        assert np.mean(result.samples == count) == pytest.approx(exact[count], abs=4 * error)
    assert result.log_z is None and 0 < result.runs[0].diagnostics["acceptance"] < 1
    assert np.array_equal(model.run(seed=1, runs=2, threads=1, **settings).samples, result.samples)


def test_calibration(capfd):
    one_pass.compile(HERE / "calibration.mc", delay="none").run(seed=1)
    table = np.loadtxt(capfd.readouterr().out.splitlines())
    for method in range(4):
        differences = table[table[:, 0] == method, 1:]
        assert np.abs(stats.ttest_1samp(differences, 0).statistic).max() < 4


def test_a_kernel_is_corrected_for():
    text = """mexpr
    let rate = assumeDrift (Gamma 2.0 1.0) (lam old. Exponential (0.5 / old)) in
    let shares = assumeDrift (Dirichlet [1.0, 1.0]) (lam old. Dirichlet (map (addf 1.0) old)) in
    let n = assumeDrift (Poisson 3.0) (lam old. UniformDiscrete (old - 1) (old + 2)) in
    observe 6 (Poisson rate); observe 0 (Categorical shares); observe 1 (Binomial n 0.5);
    {rate = rate, share = get shares 0, n = n}"""
    summary = corepl.compile_source(text, method="mcmc-lightweight").run(seed=1).summary()
    for path, mean in {"rate": 4, "share": 2 / 3, "n": 2.5}.items():
        found = summary[path]
        assert found["mean"] == pytest.approx(mean, abs=4 * found["sd"] / math.sqrt(found["ess"]))


def test_a_narrow_ridge_is_followed():
    text = """mexpr
    let a = assume (Gaussian 0.0 1.0) in
    let b = assume (Gaussian 0.0 1.0) in
    observe 2.0 (Gaussian (a + b) 0.01);
    [a, b]"""
    result = corepl.compile_source(text, method="mcmc-lightweight", delay="none").run(seed=1)
    found = result.summary()["result[0]"]
    assert found["ess"] > 3000
    assert found["mean"] == pytest.approx(1, abs=4 * math.sqrt(0.5 / found["ess"]))


@pytest.mark.parametrize("method", ["mcmc-lightweight", "smc-nested"])
def test_each_family_keeps_its_law(method):
    result = corepl.compile(HERE / "families.mc", method=method, delay="none", prune="off").run(
        **(
            {"particles": 300_000}
            if method == "mcmc-lightweight"
            else {"particles": 2, "iterations": 20_000}
        ),
        seed=1,
    )
    exact = {
        "beta": stats.beta(0.3, 2).mean(),
        "cauchy": 0,
        "chi2": 3,
        "dirichlet": 0.5,
        "exponential": 0.25,
        "gamma": 1.5,
        "inverseGamma": 0.4,
        "laplace": 1,
        "logNormal": math.exp(0.58),
        "lomax": 0.5,
        "product": 2.6,
        "reciprocal": 4 / math.log(5),
        "studentT": 1,
        "uniform": 4,
        "multinomial": 1,
        "empirical": 4,
    }
    for path, found in result.summary().items():
        error = found["sd"] / math.sqrt(found.get("ess", result.ess))
        assert found["mean"] == pytest.approx(exact[path], abs=4 * error), path
    if method == "smc-nested":
        assert result.log_z == pytest.approx(-1, abs=4 * result.log_z_se)


@pytest.mark.parametrize("method", ["mcmc-lightweight", "pmcmc-pimh", "smc-nested"])
def test_impossible_proposals_and_impossible_data(method):
    text = """external least : Float
    mexpr
    let sd = assume (Uniform -1.0 1.0) in
    weight (if sd < least then negf inf else 0.0);
    make 20 (sd + 0.0 * assume (Gaussian 0.0 sd) + 0.0 * logObserve (Gaussian 0.0 sd) 0.0)"""
    model = corepl.compile_source(text, method=method)
    settings = {"seed": 1, "particles": 20_000 if method == "mcmc-lightweight" else 10}
    result = model.run(data={"least": 0.0}, **settings)
    assert result.summary()["result[19]"]["mean"] == pytest.approx(0.5, abs=4 * 0.29 / 40)
    dead = model.run(data={"least": 2.0}, **settings)
    assert dead.log_z == -math.inf and ":4:" in dead.warnings[0]
    with pytest.raises(corepl.CoreplError, match=":5:.*must be positive"):
        model.run(data={"least": -2.0}, **settings)


def run_chain(text, **settings):
    model = corepl.compile_source(text, method="mcmc-lightweight", delay="none")
    return model.run(seed=1, **settings).summary()


def assert_means(summary, exact, least_ess):
    for path, mean in exact.items():
        found = summary[path]
        assert found["ess"] > least_ess, path
        assert found["mean"] == pytest.approx(mean, abs=4 * found["sd"] / math.sqrt(found["ess"]))


def test_counts_take_steps():
    text = """mexpr
    let size = assume (UniformDiscrete 0 1000000) in
    observe 2000 (Binomial size 0.5);
    let total = assume (Poisson 20.0) in
    let parts = assume (Multinomial total [0.2, 0.0, 0.3, 0.5]) in
    observe 10 (Binomial (get parts 0) 1.0); observe 1 (Binomial (get parts 2) 1.0);
    {size = size, total = total}"""
    assert_means(run_chain(text, particles=400_000), {"size": 4001, "total": 21}, 300)


def test_what_a_kernel_draws_does_not_shift_the_trace():
    text = """mexpr
    let rate = assumeDrift (Gamma 2.0 1.0) (lam old.
      let shape = if assume (Bernoulli 0.5) then 5.0 else assume (Gamma 20.0 1.0) in
      Gamma shape (old / shape)) in
    let level = assume (Gaussian 0.0 10.0) in
    observe 6 (Poisson rate); observe 3.0 (Gaussian level 0.01);
    {rate = rate, level = level}"""
    assert_means(run_chain(text), {"rate": 4, "level": 3}, 1000)


def test_draws_outside_the_trace(write):
    """Plain draws of an included file are made once, and a forecast's at every step."""
    write("noise.mc", "let y = chi2Sample 3")
    text = """include "noise.mc"
    mexpr
    recursive let walk = lam n. lam step. if n == 0 then 0.0 else step () + walk (n - 1) step in
    let level = assume (Gaussian y 1.0) in
    observe y (Gaussian level 1.0);
    {y = y, gap = level - y, forecast = walk 200 (lam. assume (Gaussian (level - y) 0.01))}"""
    model = corepl.compile(write("model.mc", text), method="mcmc-lightweight", delay="none")
    summary = model.run(20_000, seed=1).summary()
    assert summary["y"]["sd"] < 1e-9
    assert_means(summary, {"gap": 0, "forecast": 0}, 2000)


def test_a_start_is_found_where_delay_makes_most_runs_die(examples):
    """Far from converged, so this only tells a plausible rate from the prior's."""
    model = corepl.compile(examples / "birth_death.mc", method="mcmc-lightweight")
    assert 0.08 < model.run(2000, seed=1).samples.mean() < 0.25


def test_a_start_is_found_one_constraint_at_a_time():
    text = """mexpr
    let steps = create 60 (lam.
      let step = assume (Gaussian 0.0 1.0) in
      weight (if step < 0.0 then negf inf else 0.0);
      step) in
    foldl addf 0.0 steps"""
    assert_means(run_chain(text), {"result": 60 * math.sqrt(2 / math.pi)}, 100)
