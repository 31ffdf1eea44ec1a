"""NUTS, and the use of gradients by tempering and `auto`, against exact answers."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import corepl
from corepl.results.findings import Kind

import known_answers
import one_pass
import smooth_answers


@cache
def case_of(name):
    return getattr(smooth_answers, name)()


@cache
def compiled(name, method):
    return case_of(name).compiled(method)


@pytest.mark.parametrize("name", ["funnel", "ridge", "switch", "bounded"])
def test_the_posterior(name):
    case = case_of(name)
    result = compiled(name, "mcmc-nuts").run(2000, seed=1, data=case.data)
    known_answers.assert_agrees(result, case, least_ess=300 if name == "switch" else 1500)
    assert sum(run.diagnostics["divergences"] for run in result.runs) < 40  # of 8,000 steps


def test_ranks_of_the_truth_are_uniform(capfd):
    one_pass.compile(Path(__file__).with_name("nuts_calibration.mc"), prune="off").run(seed=1)
    ranks = np.loadtxt(capfd.readouterr().out.splitlines(), dtype=int)
    assert ranks.shape == (320, 4)
    for column in ranks.T:
        assert stats.chisquare(np.bincount(column // 2, minlength=8)).pvalue > 0.001


@pytest.mark.parametrize("method", ["mcmc-nuts", "smc-tempered"])
def test_threads_change_nothing(method):
    model, data = compiled("ridge", method), case_of("ridge").data
    alone, shared = (model.run(40, runs=2, seed=2, data=data, threads=n) for n in (1, 2))
    assert np.array_equal(alone.samples, shared.samples)
    assert len(np.unique(alone.samples)) > 40


def test_divergences_are_blamed_on_their_line():
    text = """mexpr
    let xs = create 3 (lam. assume (Gaussian 0.0 1.0)) in
    (if foldl addf 0.0 xs > 0.5 then weight (negf inf) else ());
    xs"""
    result = corepl.compile_source(text, method="mcmc-nuts", delay="none").run(seed=1)
    assert {found.place.line for found in result.findings if found.kind is Kind.DIVERGED} == {3}


def test_a_program_may_have_its_own_constructor_of_that_name(capfd):
    text = """type Snack con NUTS : Int -> Snack
    mexpr
    let d = infer (NUTS {iterations = 10}) (lam. assume (Gaussian 0.0 1.0)) in
    match NUTS 3 with NUTS n in print (int2string (n + length (distEmpiricalSamples d).0))"""
    corepl.compile_source(text).run(seed=1)
    assert capfd.readouterr().out == "13"


@pytest.mark.parametrize("name", ["ridge", "switch", "mirrored"])
def test_tempering_by_the_gradient(name):
    case, model = case_of(name), compiled(name, "smc-tempered")
    result = model.run(200, runs=32, seed=1, data=case.data)
    assert model.image.sizes["hasGradient"] and result.log_z_se < 0.15
    known_answers.assert_agrees(result, case, least_ess=100)


@pytest.mark.parametrize(("name", "modes"), [("ridge", "a"), ("funnel", "a"), ("mirrored", "4")])
def test_annealing_settles(name, modes):
    case = case_of(name)
    result = compiled(name, "auto").run(seed=1, data=case.data, threads=1, max_seconds=120)
    assert result.settled
    known_answers.assert_agrees(result, case, least_ess=1000)
    annealed = [step for step in result.steps if step.method == "mcmc-nuts"][-1]
    assert f"from {modes} fitted Gaussian" in annealed.rewrites
    assert annealed.log_z == pytest.approx(case.log_z, abs=4 * annealed.log_z_se)
    assert annealed.log_z_se < 0.2


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_plateau_beyond_the_fitted_gaussian_is_not_lost(seed):
    case = case_of("plateau")
    result = compiled("plateau", "auto").run(seed=seed, data=case.data, threads=1, max_seconds=120)
    assert result.settled
    known_answers.assert_agrees(result, case, least_ess=1000)
