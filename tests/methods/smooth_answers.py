"""Models with many continuous draws, and their answers by quadrature or in closed form."""

import math

import numpy as np
from scipy import special, stats

from known_answers import Case

_GRID = np.linspace(-12, 12, 4801)


def _integrals(log_densities):
    """Over the grid on the last axis: the log of the mass, and the mean."""
    weights = special.softmax(log_densities, axis=-1)
    return special.logsumexp(log_densities, axis=-1) + math.log(
        _GRID[1] - _GRID[0]
    ), weights @ _GRID


def funnel():
    """Counts in groups that hardly differ, written in the centred form."""
    counts = np.random.default_rng(1).poisson(4 * np.exp(0.2 * np.linspace(-2, 2, 40)))
    spreads = np.linspace(0.0025, 1.9975, 400)
    groups = stats.poisson.logpmf(counts[:, None, None], 4 * np.exp(spreads[:, None] * _GRID[::8]))
    masses = special.logsumexp(groups + stats.norm.logpdf(_GRID[::8]), axis=-1) + math.log(0.04)
    posterior = masses.sum(axis=0) + stats.halfnorm.logpdf(spreads, scale=0.5)
    text = """external counts : [Int]
    mexpr
    let spread = absf (assume (Gaussian 0.0 0.5)) in
    iter (lam count.
      let logRate = assume (Gaussian (log 4.0) spread) in
      observe count (Poisson (exp logRate))) counts;
    spread"""
    log_z = special.logsumexp(posterior) + math.log(0.005)
    return Case(text, log_z, {"result": special.softmax(posterior) @ spreads}, {"counts": counts})


def ridge():
    """A regression on 36 correlated predictors of unequal scales."""
    random = np.random.default_rng(2)
    x = (random.normal(size=(80, 36)) + 3 * random.normal(size=(80, 1))) * np.geomspace(0.1, 10, 36)
    y = x @ random.normal(size=36) + random.normal(size=80)
    covariance = x @ x.T + np.eye(80)
    slopes = x.T @ np.linalg.solve(covariance, y)
    text = """external x : [[Float]] external y : [Float]
    mexpr
    let slopes = create 36 (lam. assume (Gaussian 0.0 1.0)) in
    iter2 (lam row. lam y. observe y (Gaussian (foldl addf 0.0 (zipWith mulf slopes row)) 1.0)) x y;
    {first = head slopes, last = last slopes}"""
    log_z = stats.multivariate_normal.logpdf(y, cov=covariance)
    return Case(text, log_z, {"first": slopes[0], "last": slopes[-1]}, {"x": x, "y": y})


def _sharp(count, shift=0.0):
    """So many draws, each seen once with little noise: the readings, and the log of their Z."""
    readings = np.linspace(-2, 2, count)
    each = stats.norm.logpdf(_GRID, shift) + stats.laplace.logpdf(readings[:, None], _GRID, 0.2)
    return readings, _integrals(each)[0].sum()


def switch():
    """A discrete draw, and a draw in one of its branches, beside many continuous ones."""
    readings, low = _sharp(34)
    shifts = np.linspace(0.005, 0.995, 100)
    high = special.logsumexp([_sharp(34, shift)[1] for shift in shifts]) - math.log(100)
    masses = np.array([low + math.log(0.3), high + math.log(0.7)])
    text = """external readings : [Float]
    mexpr
    let isShifted = assume (Bernoulli 0.7) in
    let shift = if isShifted then assume (Uniform 0.0 1.0) else 0.0 in
    iter (lam y. observe y (Laplace (assume (Gaussian shift 1.0)) 0.2)) readings;
    if isShifted then 1.0 else 0.0"""
    means = {"result": special.softmax(masses)[1]}
    return Case(text, special.logsumexp(masses), means, {"readings": readings})


def bounded():
    """Draws that a weight of zero holds above a bound, at which their posterior is high."""
    grid = np.linspace(0.5, 9, 85_001)
    density = stats.norm.pdf(grid) * stats.norm.pdf(0.2, grid, 0.5)
    mass = np.trapezoid(density, grid)
    text = """mexpr
    let xs = create 2 (lam.
      let x = assume (Gaussian 0.0 1.0) in
      (if x < 0.5 then weight (negf inf) else ());
      observe 0.2 (Gaussian x 0.5); x) in
    head xs"""
    return Case(text, 2 * math.log(mass), {"result": np.trapezoid(grid * density, grid) / mass})


def mirrored():
    """Two draws that are seen only as squares, so that there are four modes of unequal weight."""
    readings, rest = _sharp(32)
    mass, _ = _integrals(stats.norm.logpdf(_GRID, 0.1) + stats.norm.logpdf(4.0, _GRID**2, 0.1))
    text = """include "common.mc"
    external readings : [Float]
    mexpr
    repeat (lam. let x = assume (Gaussian 0.1 1.0) in observe 4.0 (Gaussian (x * x) 0.1)) 2;
    iter (lam y. observe y (Laplace (assume (Gaussian 0.0 1.0)) 0.2)) readings"""
    return Case(text, rest + 2 * mass, {}, {"readings": readings})


def plateau():
    """A scale with a log-uniform prior, whose posterior has a peak and a long plateau below it."""
    readings = 1.3 * stats.norm.ppf(np.linspace(0.005, 0.995, 60))
    logs = np.linspace(math.log(1e-8), math.log(100), 20_001)
    fits = stats.norm.logpdf(readings[:, None], 0, np.hypot(1, np.exp(logs))).sum(axis=0)
    text = """external readings : [Float]
    mexpr
    let scale = assume (Reciprocal 1e-8 100.0) in
    iter (lam y. observe y (Gaussian (assume (Gaussian 0.0 scale)) 1.0)) readings;
    log scale"""
    log_z = special.logsumexp(fits) - math.log(len(logs))
    return Case(text, log_z, {"result": special.softmax(fits) @ logs}, {"readings": readings})
