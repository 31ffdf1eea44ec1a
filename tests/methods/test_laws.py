"""Laws fitted to traces are proper densities, whatever the scale of the traces."""

import numpy as np
import pytest
from scipy import stats

from corepl.core.abi import Kind
from corepl.inference.laws import fitted_law
from corepl.runtime.tables import blank_traces


def traces_of(reals):
    traces = blank_traces(*reals.shape)
    traces["length"], traces["choices"]["kind"] = reals.shape[1], Kind.REAL
    traces["choices"]["word"] = reals.view(np.int64)
    return traces


def law_of(reals, random):
    return fitted_law(traces_of(reals), np.ones(len(reals)), None, random)


@pytest.mark.parametrize("scales", [(1.0, 1.0), (1e-90, 1e90)])
def test_draws_weighed_by_a_skewed_density_have_mean_weight_one(scales):
    random, target = np.random.default_rng(1), stats.loggamma(3.0, scale=scales)
    law = law_of(target.rvs((2000, 2), random_state=random), random)
    traces, jitters = blank_traces(20_000, 2), np.zeros((20_000, 2))
    with np.errstate(all="ignore"):
        law.fill(traces, jitters, random)
        reals = np.ascontiguousarray(traces["choices"]["word"]).view(np.float64)
        weights = np.exp(target.logpdf(reals).sum(axis=1) - law.log_density(traces, jitters))
    weights = np.nan_to_num(weights)
    assert weights.std() < 0.5
    assert abs(weights.mean() - 1) < 4 * weights.std() / np.sqrt(len(weights))


def test_points_whose_variance_overflows_get_no_law():
    random = np.random.default_rng(1)
    assert law_of(1e200 * random.normal(size=(200, 2)), random) is None
