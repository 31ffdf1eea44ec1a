"""Small models that each ask something else of a sampler, with their exact answers."""

import itertools
import math
from typing import NamedTuple

import numpy as np
import pytest
from scipy import special, stats

import corepl

# A Poisson number of Gaussian terms, observed twice with a checkpoint between.
SUM = """mexpr
let count = assume (Poisson 2.0) in
let total = foldl addf 0.0 (create count (lam. assume (Gaussian 1.0 1.0))) in
observe 4.0 (Gaussian total 1.0);
resample;
observe 5.0 (Gaussian (total + assume (Gaussian 0.0 1.0)) 1.0);
count"""

WALK = """external readings : [Float]
mexpr
let level = assume (Gaussian 0.0 100.0) in
let drift = assume (Gamma 1.0 1.0) in
foldl (lam x. lam y.
  let x = assume (Gaussian x drift) in
  observe y (Gaussian (level + x) 0.5);
  x) 0.0 readings;
drift"""
READINGS = 40 + np.random.default_rng(1).normal(size=15).cumsum()


class Case(NamedTuple):
    text: str
    log_z: float
    means: dict[str, float]
    data: dict | None = None

    def compiled(self, method):
        return corepl.compile_source(self.text, method=method, delay="none", prune="off")


def regression():
    """Correlated draws, far narrower than their prior."""
    xs, ys = np.array([4.0, 5.0, 6.0, 7.0]), np.array([9.1, 10.8, 13.3, 14.9])
    design = np.column_stack((np.ones(4), xs))
    covariance = 100 * design @ design.T + 0.09 * np.eye(4)
    base, slope = 100 * design.T @ np.linalg.solve(covariance, ys)
    text = """external xs : [Float] external ys : [Float]
    mexpr
    let base = assume (Gaussian 0.0 10.0) in
    let slope = assume (Gaussian 0.0 10.0) in
    iteri (lam i. lam y. observe y (Gaussian (base + slope * get xs i) 0.3)) ys;
    {base = base, slope = slope}"""
    log_z = stats.multivariate_normal(cov=covariance).logpdf(ys)
    return Case(text, log_z, {"base": base, "slope": slope}, {"xs": xs, "ys": ys})


def switches():
    """Discrete draws alone, tied to their neighbours and to their sum."""
    text = """mexpr
    let ons = create 8 (lam. if assume (Bernoulli 0.2) then 1 else 0) in
    iteri (lam i. lam on. weight (if on == get ons i then 0.7 else 0.0)) (tail ons);
    let extra = assume (Poisson 2.0) in
    observe 11.0 (Gaussian (int2float (foldl addi extra ons)) 0.5);
    {first = head ons, extra = extra}"""
    ons, extras = np.array(list(itertools.product((0, 1), repeat=8))), np.arange(30)
    logs = stats.bernoulli.logpmf(ons, 0.2).sum(axis=1) + 0.7 * (np.diff(ons) == 0).sum(axis=1)
    logs = logs[:, None] + stats.poisson.logpmf(extras, 2)
    logs += stats.norm.logpdf(11, ons.sum(axis=1)[:, None] + extras, 0.5)
    masses = special.softmax(logs)
    means = {"first": masses.sum(axis=1) @ ons[:, 0], "extra": masses.sum(axis=0) @ extras}
    return Case(text, special.logsumexp(logs), means)


def log_masses_of_counts():
    counts = np.arange(40)
    laws = [stats.multivariate_normal([n, n], n + np.diag([1, 2])) for n in counts]
    return stats.poisson.logpmf(counts, 2) + [law.logpdf([4, 5]) for law in laws]


def terms():
    """A number of draws that is itself drawn."""
    logs = log_masses_of_counts()
    return Case(SUM, special.logsumexp(logs), {"result": special.softmax(logs) @ range(len(logs))})


def constraints():
    """Hardly any run from the prior lives."""
    text = """mexpr foldl addf 0.0 (create 8 (lam.
      let step = assume (Gaussian 0.0 1.0) in
      weight (if step < 1.0 then negf inf else 0.0);
      step))"""
    return Case(text, 8 * stats.norm.logsf(1), {"result": 8 * stats.truncnorm.mean(1, math.inf)})


def peaks():
    """Four narrow modes of unequal mass, with nothing between them."""
    text = """mexpr
    let x = assume (Gaussian 0.5 2.0) in
    let y = assume (Gaussian -1.0 2.0) in
    observe 2.0 (Gaussian (absf x) 0.05); observe 2.0 (Gaussian (absf y) 0.05);
    {right = x > 0.0, up = y > 0.0, both = x > 0.0 && y > 0.0}"""
    masses = stats.norm.pdf([[2, -2]], [[0.5], [-1]], math.hypot(2, 0.05))
    right, up = masses[:, 0] / masses.sum(axis=1)
    means = {"right": right, "up": up, "both": right * up}
    return Case(text, np.log(masses.sum(axis=1)).sum(), means)


def walk():
    """A path that is simulated from the parameters, so that a filter runs inside."""
    drifts, times = np.linspace(0.005, 6, 1200), np.arange(1, len(READINGS) + 1)
    shared = 100**2 + 0.25 * np.eye(len(times))
    logs = np.array(
        [
            stats.multivariate_normal(cov=shared + d**2 * np.minimum.outer(times, times)).logpdf(
                READINGS
            )
            for d in drifts
        ]
    )
    logs += math.log(drifts[1] - drifts[0]) - drifts
    means = {"result": special.softmax(logs) @ drifts}
    return Case(WALK, special.logsumexp(logs), means, {"readings": READINGS})


def assert_agrees(result, case, least_ess):
    """Within four of the result's own standard errors."""
    if not result.is_mcmc:
        assert result.log_z == pytest.approx(case.log_z, abs=4 * result.log_z_se)
    for path, mean in case.means.items():
        found = result.summary()[path]
        assert found["ess"] > least_ess, path
        assert found["mean"] == pytest.approx(mean, abs=4 * found["sd"] / math.sqrt(found["ess"]))
