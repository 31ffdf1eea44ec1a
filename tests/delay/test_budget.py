"""`auto` draws Gaussian variables that each particle would pay dearly to update, and says so."""

import numpy as np
import pytest
from scipy import stats

import one_pass

HEADER = """external n : Int
external pairs : [[Int]]
mexpr
let new = lam mean. assume (Gaussian mean 0.1) in
"""
SCALE = "let sd = if assume (Laplace 0.0 1.0) < 50.0 then 4.0 else 1.0 in\n"
CROSSED = """let rows = create n (lam. new 0.0) in let columns = create n (lam. new 0.0) in
iter (lam p. observe 1.0 (Gaussian (get rows (head p) + get columns (last p)) sd)) pairs; 0"""
PATH = """let path = foldl (lam p. lam. snoc p (new (last p))) [new 0.0] (make n ()) in
iter (lam p. observe 1.0 (Gaussian (get path (head p)) sd)) pairs; 0"""


def crossed_covariance(pairs):
    return 0.01 * (pairs[:, None] == pairs).sum(axis=2)


def path_covariance(pairs):
    return 0.01 * (1 + np.minimum.outer(pairs[:, 0], pairs[:, 0]))


@pytest.mark.parametrize(
    ("model", "covariance", "n", "count"),
    [(CROSSED, crossed_covariance, 40, 400), (PATH, path_covariance, 400, 800)],
    ids=["crossed effects", "a path observed out of order"],
)
def test_costly_updates(cli, write, model, covariance, n, count):
    pairs = np.random.default_rng(0).integers(0, n, (count, 2))
    data = {"n": n, "pairs": pairs}
    log_z = stats.multivariate_normal(cov=covariance(pairs) + 16 * np.eye(count)).logpdf(
        np.ones(count)
    )
    for text, delay in (SCALE + model, "static"), ("let sd = 4.0 in " + model, "auto"):
        result = one_pass.compile_source(HEADER + text, delay=delay).run(2, seed=1, data=data)
        assert result.log_z == pytest.approx(log_z, abs=1e-7)
    result = one_pass.compile_source(HEADER + SCALE + model).run(30, seed=1, runs=12, data=data)
    assert 1e-4 < result.log_z_se < 0.2
    assert result.log_z == pytest.approx(log_z, abs=4 * result.log_z_se)
    assert "--delay static prevents" in cli("explain", write("m.mc", HEADER + SCALE + model)).out


def assert_exact(text, data, covariance):
    """Each observation is 1, with a standard deviation of 4."""
    noise = 16 * np.eye(len(covariance))
    log_z = stats.multivariate_normal(cov=covariance + noise).logpdf(np.ones(len(covariance)))
    result = one_pass.compile_source(text).run(10, seed=1, data=data)
    assert result.log_z == pytest.approx(log_z, abs=1e-6)


def test_a_row_of_few_terms_in_a_regression_is_no_reason_to_draw():
    xs = np.random.default_rng(0).normal(size=(60, 35))
    xs[10, :-1] = xs[20, 1:] = 0
    text = f"""external xs : [[Float]] mexpr {SCALE}
    let bs = map (lam. assume (Gaussian 0.0 1.0)) (head xs) in
    let fit = lam x. foldl addf 0.0 (mapi (lam j. lam b. b * get x j) bs) in
    iter (lam x. observe 1.0 (Gaussian (fit x) sd)) xs; 0"""
    assert_exact(text, {"xs": xs}, xs @ xs.T)


def test_drawing_one_variable_of_a_tree_leaves_the_others_delayed():
    model = """let top = assume (Gaussian 0.0 1e-9) in
    let groups = create n (lam. let group = new top in create n (lam. new group)) in
    weight (1e-9 * sin top);
    iter (lam p. observe 1.0 (Gaussian (get (get groups (head p)) (last p)) sd)) pairs; 0"""
    pairs = np.random.default_rng(0).integers(0, 20, (60, 2))
    same = pairs[:, None] == pairs
    covariance = 0.01 * same[..., 0] * (1 + same[..., 1])
    assert_exact(HEADER + SCALE + model, {"n": 20, "pairs": pairs}, covariance)
