"""Nested SMC against integrals that SciPy works out."""

import math

import numpy as np
import pytest
from scipy import stats

import corepl
from corepl.results.findings import Kind

import known_answers
from known_answers import READINGS, WALK


@pytest.fixture(scope="module")
def walk():
    return corepl.compile_source(WALK, method="smc-nested", delay="none")


def test_z_is_unbiased_and_its_error_is_honest(walk):
    _, log_z, means, _ = known_answers.walk()
    result = walk.run(100, iterations=300, runs=12, seed=1, data={"readings": READINGS})
    assert result.log_z == pytest.approx(log_z, abs=4 * result.log_z_se)
    assert result.log_z_se < 0.05
    scores = [(run.log_z - log_z) / run.diagnostics["log_z_se"] for run in result.runs]
    assert 0.5 < np.std(scores) < 1.7
    found = result.summary()["result"]
    assert found["mean"] == pytest.approx(
        means["result"], abs=4 * found["sd"] / math.sqrt(result.ess)
    )
    assert result.runs[0].diagnostics["parameters"] == 2


def test_threads_and_clusters_change_nothing(walk):
    distributed = pytest.importorskip("distributed")
    settings = {"particles": 30, "iterations": 100, "seed": 2, "data": {"readings": READINGS}}
    alone = walk.run(threads=1, **settings)
    with distributed.Client(processes=False, n_workers=2, dashboard_address=None) as client:
        spread = walk.run(client=client, **settings)
    for other in walk.run(threads=3, **settings), spread:
        assert other.log_z == alone.log_z and np.array_equal(other.samples, alone.samples)


def test_a_posterior_far_out_in_its_prior():
    text = """mexpr
    let xs = create 12 (lam. assume (Gaussian 0.0 1.0)) in
    iter (lam x. observe 6.0 (Gaussian x 0.1)) xs"""
    result = corepl.compile_source(text, method="smc-nested", delay="none").run(seed=1)
    exact = 12 * stats.norm(0, math.sqrt(1.01)).logpdf(6)
    assert result.log_z_se < 0.02 and result.log_z == pytest.approx(exact, abs=4 * result.log_z_se)


def test_every_labelling_of_a_mixture_counts():
    text = """external readings : [Float]
    mexpr
    let means = create 3 (lam. assume (Gaussian 0.0 10.0)) in
    iter (lam y. observe y (Gaussian (get means (assume (UniformDiscrete 0 2))) 1.0)) readings"""
    groups = np.random.default_rng(1).normal([[-12], [0], [12]], 1, (3, 30))
    within = stats.multivariate_normal(cov=np.eye(30) + 100).logpdf(groups).sum()
    exact = math.log(6) + within - groups.size * math.log(3)
    model = corepl.compile_source(text, method="smc-nested", delay="none")
    result = model.run(seed=1, data={"readings": groups.ravel()})
    assert result.log_z_se < 0.03 and result.log_z == pytest.approx(exact, abs=4 * result.log_z_se)


@pytest.mark.parametrize("seed", range(3))
def test_modes_of_unequal_mass_are_all_found(seed):
    case = known_answers.peaks()
    result = case.compiled("smc-nested").run(seed=seed)
    assert result.log_z_se < 0.02 and result.warnings == []
    known_answers.assert_agrees(result, case, least_ess=2000)


def test_more_modes_than_the_searches_find_are_reported():
    text = """mexpr
    let xs = create 8 (lam. assume (Gaussian 0.0 1.0)) in
    iter (lam x. observe 1.0 (Gaussian (absf x) 0.01)) xs"""
    model = corepl.compile_source(text, method="smc-nested", delay="none")
    result = model.run(seed=1, iterations=2000)
    assert result.log_z < 8 * math.log(2 * stats.norm.pdf(1)) - 1
    assert Kind.UNCOVERED in [finding.kind for finding in result.findings]


def test_a_constraint_stays_ahead_of_the_parameter_that_it_guards():
    text = """mexpr
    let sd = assume (Uniform -1.0 1.0) in
    (if sd < 0.0 then weight (negf inf); resample else ());
    weight (if assume (Gaussian 0.0 sd) < 0.0 then 0.0 else log 0.5)"""
    result = corepl.compile_source(text, method="smc-nested").run(seed=1)
    assert result.runs[0].diagnostics["parameters"] == 2
    assert result.log_z == pytest.approx(math.log(3 / 8), abs=4 * result.log_z_se)


def test_a_model_with_no_parameters():
    text = """mexpr let rain = assume (Bernoulli 0.2) in
    observe true (Bernoulli (if rain then 0.9 else 0.1)); rain"""
    result = corepl.compile_source(text, method="smc-nested", prune="off").run(50, seed=1)
    assert result.runs[0].diagnostics["parameters"] == 0
    assert result.log_z == pytest.approx(math.log(0.26), abs=4 * result.log_z_se)


def test_data_that_contradict_a_steep_prior():
    text = "mexpr observe 100.0 (Gaussian (assume (Gaussian 0.0 1.0)) 1.0)"
    result = corepl.compile_source(text, method="smc-nested", delay="none").run(seed=1)
    exact = stats.norm(0, math.sqrt(2)).logpdf(100)
    assert result.log_z_se < 0.02 and result.log_z == pytest.approx(exact, abs=4 * result.log_z_se)


@pytest.mark.parametrize("method", ["smc-nested", "pmcmc-pimh"])
def test_filters_share_the_plain_draws_of_an_included_file(method, write):
    write("reading.mc", "let y = gaussianSample 0.0 10.0")
    text = """include "reading.mc"
    mexpr let x = assume (Gaussian y 1.0) in observe y (Gaussian x 1.0); {y = y, x = x}"""
    model = corepl.compile(write("model.mc", text), method=method, delay="none")
    summary = model.run(10, iterations=2000, seed=1).summary()
    assert summary["y"]["sd"] < 1e-9
    assert summary["x"]["sd"] == pytest.approx(math.sqrt(0.5), abs=4 * 0.5 / math.sqrt(1500))
