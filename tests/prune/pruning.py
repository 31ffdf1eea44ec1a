"""What the tests of pruning share."""

import itertools
import math
from collections import Counter

import numpy as np

import one_pass


def build(text, **options):
    return one_pass.compile_source(text, **{"prune": "marked", "delay": "none"} | options)


def exact_log_z(model, **data):
    """Three particles must agree, so nothing that matters was drawn."""
    result = model.run(3, seed=1, data=data or None)
    assert result.log_z == -math.inf or result.runs[0].ess > 3 - 1e-9
    return result.log_z


def joint_table(sizes, weight):
    """Brute force: `weight(*states)` at every joint state."""
    states = itertools.product(*map(range, sizes))
    return np.array([weight(*state) for state in states], dtype=float).reshape(sizes)


def check_law(result, table):
    """Samples are sequences of states. Each one's frequency must be within five standard errors."""
    found = Counter()
    for sample, weight in zip(result.samples, result.weights, strict=True):
        found[tuple(map(int, sample))] += weight
    for state, p in np.ndenumerate(table / table.sum()):
        slack = 5 * math.sqrt(p * (1 - p) / result.ess) + (3 / result.ess if p else 0)
        assert abs(found[state] - p) <= slack, state


def check_log_z(result, z):
    assert result.log_z_se < 0.03
    assert abs(result.log_z - math.log(z)) < 4.5 * result.log_z_se + 1e-9
