"""Compiles a generated program in some way, and compares what it gives with what it should."""

import itertools
import math
import os
from collections import Counter
from typing import NamedTuple
from unittest import mock

import numpy as np

from corepl import compiler, frontend, options
from corepl.api.model import Model
from corepl.errors import Source
from corepl.options import CompileOptions

from oracle import evaluator
from oracle.evaluator import Unsuitable
from oracle.strategies import complete
from oracle.terms import DATA, source

RUNS, PARTICLES = 24, 4_000
# Student's t with 23 degrees of freedom passes this once in ten million times.
STANDARD_ERRORS = 7.5
METHODS = (*options.METHODS, "smc-bpf", "smc-bpf")
# Particles and iterations, for the methods that iterate.
EFFORTS = {"smc-nested": (200, 60), "pmcmc-pimh": (50, 150), "mcmc-lightweight": (8_000, None)}
# Chains give no Z, and what remains of their start may move a probability this far.
CHAIN_BIAS = 0.01


class Variant(NamedTuple):
    method: str = "is-lw"
    delay: str = "none"
    prune: str = "off"
    resample: str = "auto"
    lanes: bool = False
    threshold: float = 0.5
    reprinted: bool = False  # compiled from `--emit transformed`


def variant(random, **fixed):
    choices = METHODS, options.DELAYS, options.PRUNINGS, options.RESAMPLINGS
    choices += (True, True, False), (0.0, 0.5, 1.0, 1.0)
    return Variant(*map(random.choice, choices), random.random() < 0.15)._replace(**fixed)


def run(program, way, particles=PARTICLES, runs=RUNS):
    """Past the cache, which knows nothing of lanes or planted errors."""
    chosen, text = CompileOptions(*way[:4]), source(complete(program))
    with mock.patch.dict(os.environ, {} if way.lanes else {"COREPL_LANES": "0"}):
        loaded = frontend.load(Source("generated.mc", text))
        if way.reprinted:
            text = compiler.emit(loaded, chosen, "transformed")
            loaded = frontend.load(Source("reprinted.mc", text))
            chosen = chosen._replace(delay="none", prune="off")
        model = Model(None, compiler.build(loaded, chosen), 0.0)
    data = {name: DATA[name][1] for name in model.externals}
    particles, iterations = EFFORTS.get(way.method, (particles, None))
    return model.run(
        particles,
        iterations=iterations,
        seed=1,
        runs=runs,
        threads=1,
        resample_frac=way.threshold,
        data=data,
    )


def _flat(value):
    return (
        tuple(n for part in value.values() for n in _flat(part))
        if isinstance(value, dict)
        else (value,)
    )


def check_deterministic(program, way):
    (path,) = evaluator.paths(complete(program))
    (raw,) = run(program, way, particles=3, runs=1).runs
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

    def estimates(self, result, log_unit):
        """For each run, Z times the posterior probability of each event."""
        rows = []
        for raw in result.runs:
            if raw.log_z == -math.inf:
                rows.append(np.zeros(len(self.events)))
            else:
                shares = self.indicators(raw.words) @ _normalised(raw.log_weights)
                rows.append(
                    shares * (1 if raw.log_z is None else math.exp(min(raw.log_z - log_unit, 50)))
                )
        return np.array(rows)

    def compare(self, result, log_z, expected, variances):
        """`variances` are those of likelihood weighting, which a few runs might understate."""
        estimates = self.estimates(result, log_z)
        found, slack = estimates.mean(axis=0), CHAIN_BIAS if result.is_mcmc else 1e-9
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
                method = "smc-bpf" if way.method == "smc-apf" else way.method
                return way._replace(method=method, threshold=0.0)
    return way


def check_finite(program, way):
    paths = evaluator.paths(complete(program))
    way = _fair(way, paths)
    chances, weights = (np.array([path[i] for path in paths]) for i in range(2))
    z = chances @ weights
    values = np.array([_flat(path.value) for path in paths])
    result = run(program, way)
    possible = set(map(tuple, values.tolist()))
    for raw in result.runs[:2]:
        impossible = set(map(tuple, raw.words.tolist())) - possible
        assert not impossible, f"impossible results: {sorted(impossible)[:3]}"
    events = Events(values, chances * weights)
    terms = events.indicators(values) * weights / z
    expected = terms @ chances
    variances = np.maximum(terms**2 @ chances - expected**2, 0) / (RUNS * PARTICLES)
    events.compare(result, math.log(z), expected, variances / 2)


def check_continuous(program, way):
    way = _fair(way, evaluator.rehearse(complete(program)))
    plain = run(program, Variant(), particles=2 * PARTICLES)
    if plain.ess < RUNS * PARTICLES / 20:
        raise Unsuitable("its weights are too uneven")
    first = plain.runs[0]
    events = Events(first.words, _normalised(first.log_weights))
    reference = events.estimates(plain, plain.log_z)
    variances = reference.var(axis=0, ddof=1) / RUNS + 1 / (RUNS * PARTICLES) ** 2
    events.compare(run(program, way), plain.log_z, reference.mean(axis=0), variances)


CHECKS = {
    "deterministic": check_deterministic,
    "finite": check_finite,
    "pruned": check_finite,
    "continuous": check_continuous,
}
