"""The matrix exponential and the Gamma distribution function."""

from functools import cache

import numpy as np
import pytest
from scipy import linalg, stats

import corepl

import one_pass

SOURCE = """include "matrix.mc"
include "phylo/substitution.mc"
external choice : String
external n : Int
external given : [Option Float]
mexpr
let xs = map (optionGetOr nan) given in
let entries = lam size. lam a. tensorToSeqExn (tensorReshapeExn a [size * size]) in
let shape = head xs in
switch choice
case "any size" then entries n (matrixExponential (matrixCreate [n, n] xs))
case "known size" then entries 4 (matrixExponential (matrixCreate [4, 4] (create 16 (get xs))))
case "cdf" then map (gammaCdf shape 2.0) (tail xs)
case "ppf" then map (gammaPpf shape 2.0) (tail xs)
case "speeds" then discreteGamma shape n
end
"""


@cache
def model():
    return one_pass.compile_source(SOURCE)


def run(choice, xs, n=0):
    data = {"choice": choice, "n": n, "given": np.ravel(xs).astype(float)}
    return np.array(model().run(1, seed=1, data=data).samples[0])


def exponential(matrix, choice="any size"):
    return run(choice, matrix, len(matrix)).reshape(matrix.shape)


def rate_matrix(n):
    """Sparse, with a cycle through all states."""
    random = np.random.default_rng(n)
    rates = random.exponential(size=(n, n)) * (random.random((n, n)) < 0.15)
    rates += np.roll(np.eye(n), 1, axis=1)
    np.fill_diagonal(rates, 0)
    return rates - np.diag(rates.sum(axis=1))


@pytest.mark.parametrize("time", [0, 1e-9, 0.02, 0.3, 5])
@pytest.mark.parametrize(
    ("choice", "n"), [("known size", 4), ("any size", 4), ("any size", 20), ("any size", 61)]
)
def test_exponential_of_a_rate_matrix(choice, n, time):
    found = exponential(time * rate_matrix(n), choice)
    assert found.min() >= 0
    assert np.abs(found - linalg.expm(time * rate_matrix(n))).max() < 1e-14


@pytest.mark.parametrize("time", [1e4, 1e30])
@pytest.mark.parametrize("n", [4, 61])
def test_long_times_reach_equilibrium(n, time):
    equilibrium = linalg.null_space(rate_matrix(n).T)[:, 0]
    found = exponential(time * rate_matrix(n))
    assert np.abs(found - equilibrium / equilibrium.sum()).max() < 1e-14


@pytest.mark.parametrize("n", [1, 3, 8])
def test_exponential_of_any_matrix(n):
    matrix = np.random.default_rng(n).normal(size=(n, n))
    expected = linalg.expm(matrix)
    assert np.abs(exponential(matrix) - expected).max() < 1e-13 * np.abs(expected).max()


@pytest.mark.parametrize("entry", [np.nan, np.inf, -np.inf])
def test_exponential_refuses_entries_that_are_not_finite(entry):
    with pytest.raises(corepl.CoreplError, match="finite entries"):
        exponential(np.array([[entry, 1], [0, 1]]))


@pytest.mark.parametrize("shape", [0.001, 0.05, 0.5, 1, 7.3, 1023, 5000, 1e5])
def test_gamma_distribution_function_and_quantiles(shape):
    law = stats.gamma(shape, scale=2)
    levels = np.array([0, 1e-12, 0.01, 0.5, 0.51, 0.9, 1 - 1e-12, 1])
    points = law.ppf(levels)
    assert run("ppf", [shape, *levels]) == pytest.approx(points, rel=1e-9, abs=1e-300)
    assert run("cdf", [shape, *points]) == pytest.approx(law.cdf(points), rel=1e-9)


@pytest.mark.parametrize("shape", [0.001, 0.3, 2, 500])
def test_discrete_gamma_gives_the_mean_of_each_part(shape):
    cuts = stats.gamma.ppf(np.linspace(0, 1, 5), shape)
    expected = 4 * np.diff(stats.gamma.cdf(cuts, shape + 1))
    assert run("speeds", [shape], 4) == pytest.approx(expected, abs=1e-11)
