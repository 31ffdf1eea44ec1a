"""The birth-death models, whose recursion JAX cannot express, in Numba on every core."""

import os
from collections.abc import Iterator

import numpy as np
from numba import get_num_threads, njit, prange

os.environ.setdefault("OMP_WAIT_POLICY", "passive")  # spinning threads would count as CPU time

SAMPLED, SHIFT = 0.8, 0.02  # of rate_shift.mc


def branches(node: dict, depth: int = 0) -> Iterator[tuple[float, float, bool, int]]:
    """Each branch's old and young age, whether it ends in a split, and its depth; parents first."""
    for child in node.get("children", ()):
        (child,) = child.values()
        yield node["age"], child["age"], "children" in child, depth
        yield from branches(child, depth + 1)


@njit
def _ancestors(weights, u):
    n = len(weights)
    ancestors, spacing, j, reached = np.empty(n, np.int64), weights.sum() / n, 0, weights[0]
    for i in range(n):
        while reached < (i + u) * spacing and j < n - 1:
            j += 1
            reached += weights[j]
        ancestors[i] = j
    return ancestors


def checkpoint(random, state, log_weights):
    """Resamples the rows of `state` if the ESS is low. The weights keep their mean."""
    n, top = len(log_weights), log_weights.max()
    weights = np.exp(log_weights - top)
    if weights.sum() ** 2 >= n / 2 * np.square(weights).sum():
        return state, log_weights
    inherited = state.take(_ancestors(weights, random.random()), axis=0)
    return inherited, np.full(n, top + np.log(weights.mean()))


def log_mean_exp(log_weights):
    top = log_weights.max()
    return top + np.log(np.exp(log_weights - top).mean())


@njit
def _leaves_no_trace(age, birth, death, sampled):
    span = np.random.exponential(1 / death)
    if span >= age:
        if np.random.random() < sampled:
            return False
        span = age
    for _ in range(np.random.poisson(birth * span)):
        if not _leaves_no_trace(age - span * np.random.random(), birth, death, sampled):
            return False
    return True


@njit(parallel=True)
def _weigh_branch(rates, log_weights, old, young, splits, sampled):
    span = old - young
    for i in prange(len(rates)):
        birth, death = rates[i, 0], rates[i, 1]
        gain = np.log(birth if splits else sampled) - death * span
        for _ in range(np.random.poisson(birth * span)):
            if not _leaves_no_trace(young + span * np.random.random(), birth, death, sampled):
                gain = -np.inf
                break
            gain += np.log(2)
        log_weights[i] += gain


def birth_death(n, random, data):
    rates, log_weights = random.exponential([1.0, 0.5], (n, 2)), np.zeros(n)
    for old, young, splits, _ in branches(data["tree"]["Node"]):
        _weigh_branch(rates, log_weights, old, young, splits, data["sampledFraction"])
        rates, log_weights = checkpoint(random, rates, log_weights)
    return log_mean_exp(log_weights) + data["labellingCorrection"]


@njit
def _shifting_leaves_no_trace(age, birth, death):
    while True:
        total = birth + SHIFT + death
        age -= np.random.exponential(1 / total)
        if age <= 0:
            return np.random.random() >= SAMPLED
        event = total * np.random.random()
        if event < death:
            return True
        if event < death + SHIFT:
            birth = np.random.gamma(4.0, 0.05)
        elif not _shifting_leaves_no_trace(age, birth, death):
            return False


@njit(parallel=True)
def _weigh_shifting_branch(rates, log_weights, old, young, splits, depth):
    for i in prange(len(rates)):
        death, birth = rates[i, 0], rates[i, depth + 1]
        gain, age = -death * (old - young), old
        while True:
            age -= np.random.exponential(1 / (birth + SHIFT))
            if age <= young:
                break
            if np.random.random() * (birth + SHIFT) < SHIFT:
                birth = np.random.gamma(4.0, 0.05)
            elif _shifting_leaves_no_trace(age, birth, death):
                gain += np.log(2)
            else:
                gain = -np.inf
                break
        rates[i, depth + 2] = birth
        log_weights[i] += gain + np.log(birth if splits else SAMPLED)


def rate_shift(n, random, data):
    """A particle is its death rate, then its birth rate at each depth of the path from the root."""
    path = list(branches(data["tree"]["Node"]))
    rates, log_weights = np.zeros((n, max(depth for *_, depth in path) + 3)), np.zeros(n)
    rates[:, :2] = random.gamma([2.0, 4.0], [0.025, 0.05], (n, 2))
    for branch in path:
        _weigh_shifting_branch(rates, log_weights, *branch)
        rates, log_weights = checkpoint(random, rates, log_weights)
    return log_mean_exp(log_weights)


@njit(parallel=True)
def _seed_threads(seeds):
    for i in prange(len(seeds)):
        np.random.seed(seeds[i])


def prepare(program, particles, data):
    model = {"birth_death": birth_death, "rate_shift": rate_shift}[program]

    def run(seed, count=particles):
        random = np.random.default_rng(seed)
        _seed_threads(random.integers(2**32, size=get_num_threads()))
        return float(model(count, random, data))

    with np.errstate(invalid="ignore"):  # this compiles; so few particles may all die
        run(0, 100)
    return run
