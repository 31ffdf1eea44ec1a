"""Linear Gaussian models as people write them, each with a twin in dense linear algebra."""

from functools import cache

import numpy as np
import pytest
from scipy import stats

import corepl
from corepl.api import compiling

import one_pass

YS = np.random.default_rng(0).normal(size=9).cumsum()
HEADER = """
external which : Int
external ys : [Float]
external s : Float
let new = lam mean. lam sd. assume (Gaussian mean sd)
let see = lam y. lam mean. observe y (Gaussian mean 0.8); resample
let plain = map (lam x. pow x 1.0)
mexpr
"""
ONE, *NOISES = np.eye(100)


class Twin:
    """A value is its loadings on the number 1 and on independent standard Gaussians."""

    def __init__(self):
        self.noises, self.residuals = iter(NOISES), []

    def new(self, mean, sd):
        return (mean * ONE if np.isscalar(mean) else mean) + sd * next(self.noises)

    def see(self, y, mean):
        self.residuals.append(self.new(mean, 0.8) - y * ONE)

    def solved(self, values):
        seen, values = np.array(self.residuals), np.array(values)
        covariance = seen[:, 1:] @ seen[:, 1:].T
        gain = values[:, 1:] @ seen[:, 1:].T @ np.linalg.inv(covariance)
        log_z = stats.multivariate_normal(seen[:, 0], covariance).logpdf(0)
        return log_z, values - gain @ seen


def walk(m, s):
    x = m.new(1.0, 2.0)
    for y in YS:
        x = s * m.new(0.3, 1.0) - 0.9 * x
        m.see(y, x)
        x = x - m.new(0.1, 0.5) / 2
    return [x]


def stored_noise(m, s):
    drift, noises, x = m.new(0.0, 1.0), [m.new(0.2, 1.0) for _ in YS], 0.5 * ONE
    for y, noise in zip(YS, noises, strict=True):
        x = x + drift + s * noise
        m.see(y, x)
    m.see(0.4, noises[4] - noises[6])
    return [x, drift, *noises[2:]]


def summed_path(m, s):
    path = [m.new(0.0, 1.0)]
    for _ in YS:
        path.append(path[-1] + m.new(0.1 * path[0], s))
    for y, x in zip(YS, path[1:], strict=True):
        m.see(y, x)
    return path


def trend(m, s):
    level, slope = m.new(0.0, 1.0), m.new(0.0, 1.0)
    for y in YS:
        m.see(y, level)
        level, slope = level + slope + m.new(0.0, s), slope + 0.2 * m.new(0.0, 1.0)
    return [level, slope]


def groups(m, s):
    centre = m.new(1.0, 2.0)
    effects, slope = [m.new(0.5 * centre + ONE, s) for _ in range(3)], m.new(-1.0, 1.0)
    for i, y in enumerate(YS):
        m.see(y, effects[i % 3] - slope * i / 4)
    m.see(0.0, effects[0] - slope)
    return [centre + slope, *effects, m.new(effects[1] + slope, 1.0)]


def picked(m, s):
    means = [m.new(i, s) for i in range(3)]
    for i, y in enumerate(YS):
        m.see(y, 2 * means[i % 3])
    return means


MODELS = {
    walk: """[foldl (lam x. lam y.
      let x = s * new 0.3 1.0 - 0.9 * x in see y x; x - new 0.1 0.5 / 2.0) (new 1.0 2.0) ys]""",
    stored_noise: """let drift = new 0.0 1.0 in let noises = map (lam. new 0.2 1.0) ys in
      let x = foldl2 (lam x. lam y. lam z. let x = x + drift + s * z in see y x; x) 0.5 ys noises in
      see 0.4 (get noises 4 - get noises 6);
      concat [x, drift] (subsequence noises 2 7)""",
    summed_path: """let first = new 0.0 1.0 in
      let path = foldl (lam p. lam. snoc p (last p + new (0.1 * first) s)) [first] ys in
      iter2 see ys (tail path); path""",
    trend: """let x = foldl (lam x : (Float, Float). lam y.
        see y x.0; (x.0 + x.1 + new 0.0 s, x.1 + 0.2 * new 0.0 1.0))
        (new 0.0 1.0, new 0.0 1.0) ys in
      [x.0, x.1]""",
    groups: """let centre = new 1.0 2.0 in
      let effects = create 3 (lam. new (0.5 * centre + 1.0) s) in let slope = new -1.0 1.0 in
      iteri (lam i. lam y. see y (get effects (modi i 3) - slope * int2float i / 4.0)) ys;
      observe (head effects) (Gaussian slope 0.8);
      cons (centre + slope) (snoc effects (new (get effects 1 + slope) 1.0))""",
    picked: """let means = create 3 (lam i. new (int2float i) s) in
      iteri (lam i. lam y.
        observe (exp y) (LogNormal (2.0 * get means (modi i 3)) 0.8); weight y) ys;
      means""",
}


@cache
def compiled(mode):
    cases = (f"if which == {i} then plain ({text}) else" for i, text in enumerate(MODELS.values()))
    return corepl.compile_source(HEADER + "\n".join(cases) + " []", method="smc-bpf", delay=mode)


@pytest.mark.parametrize("mode", ["auto", "dynamic"])
@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("s", [0.7, 1e-200])
def test_model_is_exact(mode, model, s):
    twin, particles = Twin(), 4000
    log_z, values = twin.solved(model(twin, s))
    data = {"which": list(MODELS).index(model), "ys": YS, "s": s}
    result = compiled(mode).run(particles, seed=1, data=data, threads=1)
    # Noise that is too small to matter is drawn, which leaves some chance in later weights.
    is_exact = s > 1e-9 or model not in (stored_noise, summed_path)
    assert result.log_z == pytest.approx(log_z, abs=1e-9 if is_exact else 0.06)
    # Each value, and a mix that tests their correlations.
    mixes = np.vstack([np.eye(len(values)), np.random.default_rng(1).normal(size=len(values))])
    expected = mixes @ values
    scores = (np.array(result.samples) @ mixes.T - expected[:, 0]) / np.linalg.norm(
        expected[:, 1:], axis=1
    ).clip(1e-12)
    error = 4.5 / np.sqrt(result.ess if is_exact else particles / 3)
    varies = np.linalg.norm(expected[:, 1:], axis=1) > 1e-12
    assert result.weights @ scores == pytest.approx(0, abs=error)
    assert result.weights @ scores**2 == pytest.approx(varies * 1.0, abs=error * np.sqrt(2))


@pytest.mark.parametrize("model", [stored_noise, summed_path, trend])
def test_a_long_sum_of_noise_does_not_grow(model):
    # Were each term kept, this would take hours.
    data = {"which": list(MODELS).index(model), "ys": np.zeros(20_000), "s": 0.7}
    assert np.isfinite(compiled("auto").run(1, seed=1, data=data).log_z)


def test_a_path_may_be_longer_than_a_recursion_is_deep():
    text = """external n : Int mexpr
    let new = lam mean. assume (Gaussian mean 1.0) in
    let first = new 0.0 in
    let last = foldl (lam x. lam. new x) first (make n ()) in
    observe 0.5 (Gaussian first 1.0);
    last"""
    result = one_pass.compile_source(text).run(1, seed=1, data={"n": 1_000_000})
    assert result.log_z == pytest.approx(stats.norm(0, np.sqrt(2)).logpdf(0.5))


@pytest.mark.parametrize("model", [walk, groups, picked])
def test_small_models_need_no_heap(write, model):
    text = compiling.emit(write("model.mc", HEADER + MODELS[model]), "transformed")
    assert "modref" not in text
