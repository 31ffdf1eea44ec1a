"""Tempered SMC against exact answers."""

import math
from functools import cache

import numpy as np
import pytest
from scipy import stats

import corepl

import known_answers

CASES = "regression", "switches", "terms", "constraints", "peaks", "walk"


@cache
def prepared(name):
    case = getattr(known_answers, name)()
    return case, case.compiled("smc-tempered")


@pytest.mark.parametrize("name", CASES)
def test_log_z_and_the_posterior(name):
    case, model = prepared(name)
    assert bool(model.image.sizes["hasFilterInside"]) == (name == "walk")
    chains, runs = (60, 200) if name == "walk" else (300, 64)
    result = model.run(chains, runs=runs, seed=1, data=case.data)
    assert result.log_z_se < 0.06 and result.warnings == []
    known_answers.assert_agrees(result, case, least_ess=500)


@pytest.mark.parametrize("name", CASES)
def test_z_is_unbiased_with_few_chains(name):
    """A bias from adapting would be greatest here."""
    case, model = prepared(name)
    result = model.run(20, runs=1000, seed=1, data=case.data)
    ratios = np.exp([run.log_z - case.log_z for run in result.runs])
    assert stats.sem(ratios) < 0.07
    assert ratios.mean() == pytest.approx(1, abs=4 * stats.sem(ratios))


@pytest.mark.parametrize("name", CASES)
def test_threads_change_nothing(name):
    case, model = prepared(name)
    alone, shared = (model.run(40, runs=2, seed=2, data=case.data, threads=n) for n in (1, 2))
    assert [run.log_z for run in alone.runs] == [run.log_z for run in shared.runs]
    assert alone.runs[0].log_z != alone.runs[1].log_z
    assert np.array_equal(alone.samples, shared.samples)


def test_a_model_without_draws_is_exact():
    model = corepl.compile_source("mexpr weight (log 0.3); 7", method="smc-tempered")
    result = model.run(10, seed=1)
    assert result.log_z == pytest.approx(math.log(0.3)) and set(result.samples) == {7}
