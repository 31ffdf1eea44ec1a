"""The families whose parameters are sequences."""

import math
from functools import cache

import numpy as np
import pytest
from scipy import stats

import corepl

import one_pass

DRAWS = 50_000

SOURCE = """external choice : String
external n : Int
external given : [Option Float]
external matrix : [[Float]]
external points : [[Float]]
external count : Int
mexpr
let vector = map (optionGetOr nan) given in
let try = lam draw. lam score. (create count (lam. draw ()), map score points) in
let floats = lam s. map int2float s in
let ints = lam s. map roundfi s in
let few = lam. create 4 (get vector) in
let sets = map ints matrix in
let samples = mapi (lam i. lam w. (w, int2float i)) vector in
switch choice
case "Categorical" then
  try (lam. floats [assume (Categorical vector)]) (lam x. logObserve (Categorical vector) (head (ints x)))
case "short Categorical" then
  try (lam. floats [assume (Categorical (few ()))]) (lam x. logObserve (Categorical (few ())) (head (ints x)))
case "Multinomial" then
  try (lam. floats (assume (Multinomial n vector))) (lam x. logObserve (Multinomial n vector) (ints x))
case "Dirichlet" then
  try (lam. assume (Dirichlet vector)) (lam x. logObserve (Dirichlet vector) x)
case "MultivariateGaussian" then
  try (lam. assume (MultivariateGaussian vector matrix)) (lam x. logObserve (MultivariateGaussian vector matrix) x)
case "TreeInferenceCategorical" then
  try (lam. floats (assume (TreeInferenceCategorical vector sets)))
    (lam x. logObserve (TreeInferenceCategorical vector sets) (ints x))
case "Empirical" then
  try (lam. [assume (Empirical samples)]) (lam. expectation (Empirical samples))
end
"""  # noqa: E501


@cache
def model():
    return one_pass.compile_source(SOURCE, delay="none", prune="off")


def run(choice, vector, points=(), matrix=(), n=0, count=DRAWS):
    def rows(table):
        return [np.array(row, float) for row in table]

    data = {"choice": choice, "n": n, "count": count, "given": np.array(vector, float)}
    data |= {"points": rows(points), "matrix": rows(matrix)}
    draws, densities = model().run(1, seed=1, data=data).samples[0]
    return np.array(draws), np.array(densities)


def check_shares(draws, probabilities):
    counts = np.bincount(draws.astype(int), minlength=len(probabilities))
    error = np.sqrt(len(draws) * probabilities * (1 - probabilities))
    assert np.all(np.abs(counts - len(draws) * probabilities) <= 4.5 * error)


def check_cdf(draws, law, points):
    check_shares(np.searchsorted(points, draws), np.diff([0, *law.cdf(points), 1]))


@pytest.mark.parametrize(
    ("choice", "weights"),
    [
        ("short Categorical", [0, 0.4, 0.16, 0]),
        ("short Categorical", [1, 2, 3, 4]),
        ("Categorical", [5]),
        ("Categorical", [0, *range(40), 0]),
    ],
)
def test_categorical_normalises_its_weights(choice, weights):
    probabilities = np.array(weights) / sum(weights)
    draws, densities = run(choice, weights, [[k] for k in range(-1, len(weights) + 1)])
    check_shares(draws[:, 0], probabilities)
    assert np.exp(densities) == pytest.approx([0, *probabilities, 0])


@pytest.mark.parametrize("n", [0, 12, 1023, 1024, 10**6])
def test_multinomial(n):
    weights = [1, 0, 2, 5, 0]
    probabilities = np.array(weights) / 8
    draws = run("Multinomial", weights, n=n)[0]
    assert (draws.sum(axis=1) == n).all()
    for column, p in zip(draws.T, probabilities, strict=True):
        law = stats.binom(n, p)
        check_cdf(column, law, np.unique(law.ppf([0.01, 0.3, 0.7, 0.99])))
    impossible = [[n + 1, 0, 0, 0, 0], [n + 1, 0, -1, 0, 0], [n], [n - 1, 1, 0, 0, 0]]
    densities = run("Multinomial", weights, [*draws[:5], *impossible], n=n, count=0)[1]
    expected = stats.multinomial(n, probabilities).logpmf(draws[:5])
    assert densities == pytest.approx([*expected, *[-math.inf] * 4], abs=1e-8)


@pytest.mark.parametrize(
    "shapes", [[1, 1, 1], [0.3, 2, 7], [0.001] * 3, [0.01, 0.03], [500, 523], [5e4, 2e4, 1]]
)
def test_dirichlet(shapes):
    draws = run("Dirichlet", shapes)[0]
    assert draws.sum(axis=1) == pytest.approx(1, abs=1e-14)
    for column, shape in zip(draws.T, shapes, strict=True):
        law = stats.beta(shape, sum(shapes) - shape)
        points = np.clip(law.ppf([0.01, 0.3, 0.5, 0.7, 0.99]), 1e-250, 1 - 1e-9)
        check_cdf(column, law, np.unique(points))
    points = [*draws[:5], draws[0] * 1.01, [1]]
    expected = stats.dirichlet(shapes).logpdf(draws[:5].T)
    densities = run("Dirichlet", shapes, points, count=0)[1]
    assert densities == pytest.approx([*expected, -math.inf, -math.inf], abs=1e-8)


def test_multivariate_gaussian():
    mean, covariance = np.array([1, -2, 0]), np.array([[4, 1, -1], [1, 2, 0.5], [-1, 0.5, 3]])
    points = [[0, 0, 0], [3, -1, 2]]
    draws, densities = run("MultivariateGaussian", mean, points, covariance)
    assert densities == pytest.approx(stats.multivariate_normal(mean, covariance).logpdf(points))
    for direction in np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 0], [1, 0, 1], [0, 1, -1]]):
        law = stats.norm(direction @ mean, np.sqrt(direction @ covariance @ direction))
        check_cdf(draws @ direction, law, law.ppf([0.01, 0.2, 0.5, 0.8, 0.99]))


def test_tree_inference_categorical_adds_up_equal_sets():
    sets = [[0, 1], [1, 2], [0, 1]]
    draws, densities = run("TreeInferenceCategorical", [1, 2, 5], [[0, 1], [1, 2], [1]], sets)
    check_shares(draws[:, 0], np.array([0.75, 0.25]))
    assert np.exp(densities) == pytest.approx([0.75, 0.25, 0])


def test_empirical_uses_log_weights():
    probabilities = np.array([0, 0.2, 0, 0.5, 0.3, 0])
    with np.errstate(divide="ignore"):
        draws, means = run("Empirical", np.log(probabilities) - 900, [[]])
    check_shares(draws[:, 0], probabilities)
    assert means == pytest.approx([probabilities @ np.arange(6)])


@pytest.mark.parametrize(
    ("choice", "vector", "matrix"),
    [
        ("Categorical", [], []),
        ("Categorical", [0, 0], []),
        ("Categorical", [2, -1], []),
        ("Categorical", [1, math.nan], []),
        ("Categorical", [1, math.inf], []),
        ("Multinomial", [0], []),
        ("Dirichlet", [], []),
        ("Dirichlet", [1, 0], []),
        ("TreeInferenceCategorical", [1, 1], [[0]]),
        ("Empirical", [], []),
        ("Empirical", [-math.inf], []),
        ("MultivariateGaussian", [0, 0], [[1, 0], [0]]),
        ("MultivariateGaussian", [0, 0], [[1, 0.5], [0, 1]]),
        ("MultivariateGaussian", [0, 0], [[1, 2], [2, 1]]),
    ],
)
def test_invalid_parameters_are_located_errors(choice, vector, matrix):
    with pytest.raises(corepl.CoreplError, match=choice) as fault:
        run(choice, vector, matrix=matrix)
    assert f"({choice} " in fault.value.place.text
