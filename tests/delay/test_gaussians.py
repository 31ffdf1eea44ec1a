"""Joint Gaussians against dense linear algebra."""

import math
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import corepl

import one_pass

NODE, OBSERVE, DRAW_NODE, DRAW_CHILD = range(4)


def random_script(rng, length):
    steps, nodes, drawn = [], 0, set()
    for _ in range(length):
        action = rng.choice(4, p=[0.45, 0.4, 0.08, 0.07]) if nodes else NODE
        parents = rng.integers(nodes, size=rng.integers(1, 4)).tolist() if nodes else []
        if action == NODE and rng.random() < 0.15:
            parents = []
        if action == DRAW_NODE and parents[0] in drawn:
            continue
        drawn.update(parents[:1] if action == DRAW_NODE else [])
        nodes += action == NODE
        slopes = rng.choice([0.0, 1.0, -0.7, 0.4], size=len(parents)).tolist()
        step = {"action": int(action), "parents": parents, "slopes": slopes}
        steps.append(step | {"sd": rng.uniform(0.5, 2), "value": rng.normal()})
    return steps


def replay(steps, drawn, scaled):
    """The log-weight of a run that drew these values, and the quantile of each."""
    means, loadings, nodes, known, values = [], [], [], [], []
    for number, step in enumerate(steps):
        terms = [
            (nodes[p], slope) for p, slope in zip(step["parents"], step["slopes"], strict=True)
        ]
        means.append(0.5 + sum(slope * means[node] for node, slope in terms))
        own = step["sd"] * np.eye(len(steps))[number]
        loadings.append(own + sum(slope * loadings[node] for node, slope in terms))
        if step["action"] == NODE:
            nodes.append(number)
        else:
            known.append(nodes[step["parents"][0]] if step["action"] == DRAW_NODE else number)
            values.append(step["value"] if step["action"] == OBSERVE else drawn.pop(0))
    rows = np.array(loadings)[known]
    factor = np.linalg.cholesky(rows @ rows.T)
    noise = np.linalg.solve(factor, np.array(values) - np.array(means)[known])
    shapes = 3 + np.arange(len(noise)) / 2
    rates = 2 + (np.cumsum(noise**2) - noise**2) / 2
    law = stats.t(2 * shapes, scale=np.sqrt(rates / shapes)) if scaled else stats.norm()
    observed = np.array([step["action"] == OBSERVE for step in steps if step["action"] != NODE])
    return (law.logpdf(noise) - np.log(np.diag(factor)))[observed].sum(), law.cdf(noise)[~observed]


@cache
def player(mode):
    path = Path(__file__).with_name("gaussian_script.mc")
    return corepl.compile(path, method="smc-bpf", delay=mode, prune="off")


@pytest.mark.parametrize("mode", ["static", "dynamic"])
@pytest.mark.parametrize("scaled", [False, True])
def test_any_network_is_exact(mode, scaled):
    rng, quantiles = np.random.default_rng(scaled), []
    for seed in range(60):
        steps = random_script(rng, 40)
        result = player(mode).run(1, seed=seed, data={"steps": steps, "scaled": scaled})
        log_weight, found = replay(steps, list(result.samples[0]), scaled)
        assert result.log_z == pytest.approx(log_weight, abs=1e-7), seed
        quantiles += found.tolist()
    assert stats.kstest(quantiles, "uniform").pvalue > 1e-3


@pytest.mark.parametrize("scale", [1e-16, 1e-300])
def test_nodes_may_be_all_but_deterministic(scale):
    rng = np.random.default_rng(1)
    for seed in range(60):
        steps = [step for step in random_script(rng, 50) if step["action"] in (NODE, OBSERVE)]
        for step in steps:
            if step["action"] == NODE and step["parents"] and rng.random() < 0.7:
                step["sd"] *= scale
        result = player("dynamic").run(1, seed=seed, data={"steps": steps, "scaled": False})
        assert result.log_z == pytest.approx(replay(steps, [], False)[0], abs=1e-7), seed


def test_crossed_effects_in_the_order_of_their_subjects():
    """This would not finish if the subjects became linked to each other."""
    rng, subjects, items = np.random.default_rng(2), 1000, 20
    pairs = np.column_stack([np.arange(5 * subjects) // 5, rng.integers(items, size=5 * subjects)])
    pairs[:, 1] += subjects
    ys = rng.normal(size=len(pairs))
    node = {"action": NODE, "parents": [], "slopes": [], "sd": 1.0, "value": 0.0}
    steps = [node] * (subjects + items) + [
        node | {"action": OBSERVE, "parents": pair, "slopes": [1.0, 1.0], "value": y + 1.5}
        for pair, y in zip(pairs.tolist(), ys, strict=True)
    ]
    design = np.eye(subjects + items)[pairs].sum(axis=1)
    precision, shift = design.T @ design + np.eye(subjects + items), design.T @ ys
    explained = shift @ np.linalg.solve(precision, shift) - np.linalg.slogdet(precision)[1]
    result = player("static").run(1, seed=1, data={"steps": steps, "scaled": False})
    assert result.log_z == pytest.approx(stats.norm.logpdf(ys).sum() + explained / 2, rel=1e-10)


def test_threads_do_not_change_a_network():
    data = {"steps": random_script(np.random.default_rng(5), 60), "scaled": True}
    runs = [player("dynamic").run(3000, seed=1, data=data, threads=n) for n in (1, 3)]
    assert runs[0].log_z == runs[1].log_z
    assert np.array_equal(runs[0].samples, runs[1].samples)


REGRESSION = """
external rows : [([Float], Float)]
external spread : Float
mexpr
let weights = map (lam. assume (Gaussian 0.0 spread)) (head rows).0 in
iter (lam row. observe row.1 (Gaussian (foldl addf 0.0 (zipWith mulf weights row.0)) 0.5)) rows;
weights
"""


@pytest.mark.parametrize("mode", ["static", "dynamic"])
def test_regression(mode):
    model, rng = one_pass.compile_source(REGRESSION, delay=mode), np.random.default_rng(0)
    # The vague prior would ruin a covariance that is updated by subtraction.
    for count, spread in (2, 1e9), (50, 2.0):
        x = rng.normal(size=(200, count)) + 1
        y = x @ rng.normal(size=count) + 0.5 * rng.normal(size=200)
        precision = x.T @ x / 0.25 + np.eye(count) / spread**2
        mean = np.linalg.solve(precision, x.T @ y / 0.25)
        log_z = (
            stats.norm(x @ mean, 0.5).logpdf(y).sum()
            + stats.norm(0, spread).logpdf(mean).sum()
            - np.linalg.slogdet(precision / (2 * math.pi))[1] / 2
        )
        rows = list(zip(x.tolist(), y.tolist(), strict=True))
        result = model.run(2000, seed=1, data={"rows": rows, "spread": spread})
        assert result.log_z == pytest.approx(log_z, abs=1e-7)
        noise = (result.samples - mean) @ np.linalg.cholesky(precision)
        assert stats.kstest(noise.ravel(), "norm").pvalue > 1e-3


FILTERS = """
external which : Int
external ys : [Float]
let step = lam mean. lam sd. assume (Gaussian mean sd)
let see = lam y. lam mean. observe y (Gaussian mean 1.0); resample
let plain = lam x. pow x 1.0
mexpr
if which == 0 then plain (foldl (lam x. lam y. see y x; step (0.9 * x) 0.5) (step 0.0 1.0) ys)
else if which == 1 then
  plain (foldl (lam x : (Float, Float). lam y. see y x.0; (step (x.0 + x.1) 0.5, step x.1 0.1))
    (step 0.0 1.0, step 0.0 1.0) ys).0
else if which == 2 then
  let bias = step 0.0 1.0 in
  plain (foldl (lam x. lam y. see y (x + bias); step (0.9 * x) 0.5) (step 0.0 1.0) ys)
else if which == 3 then
  let start = assume (MultivariateGaussian [0.0, 0.0] [[1.0, 0.0], [0.0, 1.0]]) in
  plain (head (foldl (lam x. lam y.
    observe [y] (MultivariateGaussian [get x 0] [[1.0]]);
    resample;
    assume (MultivariateGaussian [0.8 * get x 0 + get x 1, 0.5 * get x 1] [[0.3, 0.1], [0.1, 0.2]]))
    start ys))
else
  let path = foldl (lam xs. lam. snoc xs (step (0.9 * last xs) 0.5)) [step 0.0 1.0] ys in
  iter2 (lam y. lam x. observe y (Gaussian x 1.0)) ys path;
  plain (last path)
"""
SCALAR = [[0.9]], [[0.25]], [1]
SYSTEMS = [
    SCALAR,
    ([[1, 1], [0, 1]], [[0.25, 0], [0, 0.01]], [1, 0]),
    ([[0.9, 0], [0, 1]], [[0.25, 0], [0, 0]], [1, 1]),
    ([[0.8, 1], [0, 0.5]], [[0.3, 0.1], [0.1, 0.2]], [1, 0]),
    SCALAR,
]


def kalman(system, ys):
    move, noise, view = map(np.array, system)
    mean, covariance, log_z = np.zeros(len(view)), np.eye(len(view)), 0.0
    for y in ys:
        variance, residual = view @ covariance @ view + 1, y - view @ mean
        log_z -= (math.log(2 * math.pi * variance) + residual**2 / variance) / 2
        gain = covariance @ view / variance
        mean = move @ (mean + gain * residual)
        covariance = move @ (covariance - np.outer(gain, gain) * variance) @ move.T + noise
    return log_z, stats.norm(mean[0], math.sqrt(covariance[0, 0]))


@pytest.mark.parametrize("mode", ["static", "dynamic"])
def test_kalman_filters(mode):
    model = corepl.compile_source(FILTERS, method="smc-bpf", delay=mode)
    # Long enough that a network which kept its past would not finish.
    ys = np.random.default_rng(0).normal(size=10_000)
    for which, system in enumerate(SYSTEMS):
        series = ys if which < 4 else ys[:1000]
        result = model.run(500, seed=which, data={"which": which, "ys": series})
        log_z, last = kalman(system, series)
        assert result.log_z == pytest.approx(log_z, rel=1e-10), which
        assert stats.kstest(result.samples, last.cdf).pvalue > 1e-3, which
