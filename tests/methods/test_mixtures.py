"""Fitting mixtures to weighted points."""

import numpy as np
import pytest

from corepl.inference.mixtures import Points, _improved, _maximised


@pytest.mark.parametrize("far", [-1e6, 1e6])
def test_a_point_beyond_the_reach_of_every_component_is_taken_in(far):
    skewed = np.sign(-far) * np.random.default_rng(1).exponential(size=(400, 1))
    sides = np.arange(400) % 2
    near = Points(skewed + 20 * sides[:, None], np.zeros((400, 0), np.intp))
    mixture = _maximised(near, np.eye(2)[sides].T, [])
    points = Points(np.vstack([near.reals, [[far]]]), np.zeros((401, 0), np.intp))
    with np.errstate(all="ignore"):
        assert mixture.log_density(points)[-1] == -np.inf
        densities = _improved(mixture, points, np.ones(401), 1).log_density(points)
    assert np.isfinite(densities).all()
