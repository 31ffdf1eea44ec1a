"""Compares what a generated program gives with what it should."""

import itertools
import math
from collections import Counter

import numpy as np

from oracle import evaluator
from oracle.evaluator import Unsuitable
from oracle.programs import complete
from variants import PARTICLES, RUNS, Variant, run

# Student's t with 23 degrees of freedom passes this once in ten million times.
STANDARD_ERRORS = 7.5
# Chains give no Z, and what remains of their start may move a probability this far.
CHAIN_BIAS = 0.01


def _flat(value):
    return (
        tuple(n for part in value.values() for n in _flat(part))
        if isinstance(value, dict)
        else (value,)
    )


def check_deterministic(program, way):
    (path,) = evaluator.paths(complete(program))
    (raw,) = run(program, way, particles=3, runs=1)
    assert abs(raw.log_z or 0) < 1e-12
    assert np.unique(raw.words, axis=0).tolist() == [list(_flat(path.value))]


class Events:
    """The certain event, the likeliest values of each column, and those of each two together."""

    def __init__(self, values, masses):
        likeliest = []
        for column in values.T:
            totals = Counter()
            for value, mass in zip(column.tolist(), masses, strict=True):
                totals[value] += mass
            likeliest.append([value for value, _ in totals.most_common(2)])
        self.events = [{}, *({i: v} for i, found in enumerate(likeliest) for v in found)]
        for i, j in itertools.combinations(range(1, len(likeliest)), 2):
            self.events.append({i: likeliest[i][0], j: likeliest[j][0]})

    def indicators(self, values):
        return np.array([(values[:, list(e)] == list(e.values())).all(axis=1) for e in self.events])

    def estimates(self, runs, log_unit):
        """For each run, Z times the posterior probability of each event."""
        rows = []
        for raw in runs:
            if raw.log_z == -math.inf:
                rows.append(np.zeros(len(self.events)))
            else:
                shares = self.indicators(raw.words) @ _normalised(raw.log_weights)
                rows.append(
                    shares * (1 if raw.log_z is None else math.exp(min(raw.log_z - log_unit, 50)))
                )
        return np.array(rows)

    def compare(self, runs, log_z, expected, variances):
        """`variances` are those of likelihood weighting, which a few runs might understate."""
        estimates = self.estimates(runs, log_z)
        found, slack = estimates.mean(axis=0), CHAIN_BIAS if runs[0].log_z is None else 1e-9
        errors = np.sqrt(estimates.var(axis=0, ddof=1) / len(estimates) + variances)
        for event, mean, wanted, error in zip(self.events, found, expected, errors, strict=True):
            assert abs(mean - wanted) <= STANDARD_ERRORS * error + slack, (
                f"mass of {event or 'Z'}: {mean:.6g} ± {error:.2g}, not {wanted:.6g}"
            )


def _normalised(log_weights):
    weights = np.exp(log_weights - log_weights.max())
    return weights / weights.sum()


def _fair(way, paths):
    """Does not resample where that would nearly always lose paths that matter in the end.

    Z would still be unbiased, but only through runs too rare to see.
    """
    z = sum(path.chance * path.weight for path in paths)
    for kinds in ({"resample"}, {"resample", "weight"})[: 1 if way.resample == "manual" else 2]:
        stops = [[weight for kind, weight in path.stops if kind in kinds] for path in paths]
        for weights in itertools.zip_longest(*stops):
            so_far = [(p, weight or p.weight) for p, weight in zip(paths, weights, strict=True)]
            mean = sum(path.chance * weight for path, weight in so_far)
            if mean * sum(p.chance * (p.weight / z) ** 2 / weight for p, weight in so_far) > 100:
                return way.without_resampling()
    return way


def check_finite(program, way):
    paths = evaluator.paths(complete(program))
    way = _fair(way, paths)
    chances, weights = (np.array([path[i] for path in paths]) for i in range(2))
    if way.infer == "patient" and chances.sum() < 1 - 1e-9:
        way = way._replace(infer="importance")  # a run that goes on after its death may fault
    z = chances @ weights
    values = np.array([_flat(path.value) for path in paths])
    runs = run(program, way)
    possible = set(map(tuple, values.tolist()))
    for raw in runs[:2]:
        impossible = set(map(tuple, raw.words.tolist())) - possible
        assert not impossible, f"impossible results: {sorted(impossible)[:3]}"
    events = Events(values, chances * weights)
    terms = events.indicators(values) * weights / z
    expected = terms @ chances
    variances = np.maximum(terms**2 @ chances - expected**2, 0) / (RUNS * PARTICLES)
    events.compare(runs, math.log(z), expected, variances / 2)


def check_continuous(program, way):
    way = _fair(way, evaluator.rehearse(complete(program)))
    plain = run(program, Variant(), particles=2 * PARTICLES)
    log_weights = np.concatenate(
        [r.log_z + r.log_weights - np.logaddexp.reduce(r.log_weights) for r in plain]
    )
    if 1 / (_normalised(log_weights) ** 2).sum() < RUNS * PARTICLES / 20:
        raise Unsuitable("its weights are too uneven")
    first, log_z = plain[0], np.logaddexp.reduce(log_weights) - math.log(RUNS)
    events = Events(first.words, _normalised(first.log_weights))
    reference = events.estimates(plain, log_z)
    variances = reference.var(axis=0, ddof=1) / RUNS + 1 / (RUNS * PARTICLES) ** 2
    events.compare(run(program, way), log_z, reference.mean(axis=0), variances)


CHECKS = {
    "deterministic": check_deterministic,
    "finite": check_finite,
    "pruned": check_finite,
    "continuous": check_continuous,
}
