"""Particle marginal Metropolis-Hastings against exact posteriors."""

import numpy as np
import pytest

import corepl

import known_answers


@pytest.fixture(scope="module")
def walk():
    case = known_answers.walk()
    return case, case.compiled("pmcmc-pmmh")


@pytest.mark.parametrize("particles", [None, 30])
def test_the_posterior_is_exact_with_any_particles(walk, particles):
    case, model = walk
    result = model.run(particles, iterations=4000, seed=1, data=case.data)
    assert result.log_z is None and result.warnings == []
    assert len(result.runs) == 4 and particles in (None, result.particles)
    known_answers.assert_agrees(result, case, least_ess=500)


@pytest.mark.parametrize("length", [20, 100])
def test_it_chooses_particles_for_a_log_likelihood_with_an_sd_near_one(length):
    """The parameter hardly varies, so a plain filter of the whole model has the same noise."""
    text = """external readings : [Float]
    mexpr
    let drift = assume (Uniform 0.99 1.01) in
    foldl (lam x. lam y.
      let x = assume (Gaussian x drift) in observe y (Gaussian x 1.0); x) 0.0 readings"""
    data = {"readings": np.random.default_rng(1).normal(size=length).cumsum()}
    chains, plain = (
        corepl.compile_source(text, method=method, delay="none")
        for method in ("pmcmc-pmmh", "smc-bpf")
    )
    chosen = chains.run(iterations=10, seed=1, data=data).particles
    filters = plain.run(chosen, runs=200, seed=1, data=data).runs
    assert 0.5 < np.std([run.log_z for run in filters]) < 1.6


@pytest.mark.parametrize("name", ["regression", "terms"])
def test_a_model_that_lacks_a_filter_or_parameters(name):
    case = getattr(known_answers, name)()
    known_answers.assert_agrees(case.compiled("pmcmc-pmmh").run(seed=1, data=case.data), case, 300)


def test_threads_change_nothing(walk):
    case, model = walk
    alone, shared = (model.run(iterations=100, seed=2, data=case.data, threads=n) for n in (1, 2))
    assert alone.particles == shared.particles and np.array_equal(alone.samples, shared.samples)


def test_chains_start_from_whole_traces_when_most_prior_runs_die_early():
    text = """mexpr
    let a = assume (Uniform 0.0 1.0) in
    weight (if a < 0.002 then 0.0 else negf inf);
    let parts = create 90 (lam. assume (Gaussian 0.0 0.1)) in
    observe 1.0 (Gaussian (foldl addf 0.0 parts) 1.0);
    foldl addf 0.0 parts"""
    model = corepl.compile_source(text, method="pmcmc-pmmh", delay="none")
    result, variance = model.run(iterations=20_000, seed=1), 0.9 / 1.9
    assert abs(result.summary()["result"]["mean"] - variance) < 4 * (variance / result.ess) ** 0.5
