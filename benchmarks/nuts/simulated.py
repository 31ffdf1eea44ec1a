"""The models' data, simulated from a fixed seed. Sizes stand beside the arrays, for Stan."""

import numpy as np
from datasets import SEED
from scipy.integrate import solve_ivp


def _counts(random: np.random.Generator, means: np.ndarray, dispersion: float) -> np.ndarray:
    return random.negative_binomial(dispersion, dispersion / (dispersion + means))


def _rows(random: np.random.Generator, x: np.ndarray, logits: np.ndarray) -> dict:
    y = random.logistic(size=len(x)) < logits
    return {"n": len(x), "width": x.shape[1], "rows": {"x": x, "y": y}}


def eight_schools() -> dict:
    random = np.random.default_rng(SEED)
    se = random.uniform(9, 18, 8).round()
    estimates = random.normal(random.normal(6, 4, 8), se).round()
    return {"n": 8, "schools": {"estimate": estimates, "se": se}}


def logistic() -> dict:
    random, scales = np.random.default_rng(SEED), np.geomspace(0.3, 5, 25)
    x = ((random.normal(size=(1000, 25)) + random.normal(size=(1000, 1))) * scales).round(2)
    return _rows(random, x, x @ random.normal(0, 0.3 / scales))


def poisson_groups() -> dict:
    random = np.random.default_rng(SEED)
    rates = np.exp(random.normal(1, 0.1, (200, 1)))
    return {"n": 200, "width": 3, "groups": random.poisson(rates, (200, 3))}


def level_shift() -> dict:
    return {"n": 200, "counts": np.random.default_rng(SEED).poisson(np.repeat([5, 20], 100))}


def gaussian_process() -> dict:
    x = np.linspace(-10, 10, 11)
    log_rates = 2.9 - 1.4 * np.cos((x + 1) / 2.8) + 0.03 * x
    return {"n": 11, "x": x, "k": np.random.default_rng(SEED).poisson(np.exp(log_rates))}


def regions() -> dict:
    random = np.random.default_rng(SEED)
    levels, growth = random.normal(2.3, 0.6, (20, 1)), random.normal(0.08, 0.03, (20, 1))
    means = np.exp(levels + growth * np.arange(28))
    return {"n": 20, "days": 28, "cases": _counts(random, means, 10)}


def lotka_volterra() -> dict:
    def slope(_: float, z: np.ndarray) -> np.ndarray:
        return z * [0.55 - 0.028 * z[1], 0.024 * z[0] - 0.8]

    path = solve_ivp(slope, (0, 20), [34, 6], t_eval=np.arange(21), rtol=1e-9, atol=1e-9).y.T
    seen = np.random.default_rng(SEED).lognormal(np.log(path), 0.25).round(1)
    return {"n": 20, "y0": seen[0], "y": seen[1:]}


def item_response() -> dict:
    random = np.random.default_rng(SEED)
    a, b = random.lognormal(0, 0.5, (20, 1)), random.normal(-1, 2, (20, 1))
    right = random.logistic(size=(20, 100)) < a * (random.normal(size=100) - b)
    return {"items": 20, "people": 100, "y": right}


def renewal() -> dict:
    lags = np.arange(1, 15)
    w = lags**1.8 * np.exp(-lags / 2)
    w /= w.sum()
    infections = [30.0] * 14
    for day in range(120):
        log_r = 0.05 + 0.5 * np.exp(-day / 70) * np.cos((day - 12) / 13)
        infections.append(np.exp(log_r) * (w[::-1] @ infections[-14:]))
    cases = _counts(np.random.default_rng(SEED), np.array(infections[14:]), 30)
    return {"n": 120, "lags": 14, "cases": cases, "w": w.round(6)}


def volatility() -> dict:
    random, levels = np.random.default_rng(SEED), [-1.0]
    for shock in random.normal(0, 0.3, 1000):
        levels.append(-1 + 0.95 * (levels[-1] + 1) + shock)
    return {"n": 1000, "changes": random.normal(0, np.exp(np.array(levels[1:]) / 2)).round(4)}


def many_groups() -> dict:
    random, groups, n = np.random.default_rng(SEED), 10_000, 50_000
    group, dose = random.integers(groups, size=n), random.normal(size=n).round(3)
    cured = random.logistic(size=n) < random.normal(0.3, 1, groups)[group] + 0.8 * dose
    return {"n": n, "groups": groups, "trials": {"group": group, "dose": dose, "cured": cured}}


def many_rows() -> dict:
    random = np.random.default_rng(SEED)
    x = random.normal(size=(1_000_000, 4)).round(3)
    return _rows(random, x, x @ [0.8, -0.5, 0.3, 0.0] - 0.4)


def flattened(data: dict) -> dict:
    """The data as the peers take it, with each table's columns at the top and Bools as 0 or 1."""
    flat = {}
    for name, value in data.items():
        flat |= value if isinstance(value, dict) else {name: value}
    return {name: 1 * value for name, value in flat.items()}
