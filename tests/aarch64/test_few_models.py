"""A few models that between them use all of the run time. `make test-aarch64` emulates them."""

import tomllib

import numpy as np
import pytest

import corepl

import one_pass


def exact(examples, name):
    return tomllib.loads((examples / "answers.toml").read_text("utf-8"))[name]["log_z"]


@pytest.mark.parametrize(
    "name, particles, options",
    [
        ("nile", 5000, {"delay": "none"}),  # in lanes
        ("phylogeny_small", 5000, {}),  # trees on the heap, and pruned sites that particles share
    ],
)
def test_a_filter_on_two_threads(name, particles, options, examples):
    model = corepl.compile(examples / f"{name}.mc", method="smc-bpf", **options)
    alone, shared = (model.run(particles, seed=1, threads=threads) for threads in (1, 2))
    assert shared.log_z == alone.log_z and np.array_equal(shared.samples, alone.samples)
    pooled = model.run(particles, seed=2, runs=10, threads=2)
    assert pooled.log_z == pytest.approx(exact(examples, name), abs=5 * pooled.log_z_se)


@pytest.mark.parametrize("name", ["coin", "nile", "hidden_markov", "tree_likelihood"])
def test_delay_and_pruning_are_exact(name, examples):
    result = one_pass.compile(examples / f"{name}.mc").run(100, seed=1)
    assert result.log_z == pytest.approx(exact(examples, name), abs=1e-6)


def test_a_chain(examples):
    model = corepl.compile(examples / "coin.mc", method="mcmc-lightweight", delay="none")
    found = model.run(5000, seed=1, runs=2).summary()["result"]
    assert found["mean"] == pytest.approx(10 / 14, abs=4 * found["sd"] / found["ess"] ** 0.5)


@pytest.mark.parametrize(
    "code, message",
    [
        ("get [1, 2] n", "outside a sequence of length 2"),
        ("recursive let f = lam i. if i < 0 then 0 else f (i + n) % 7 + 1 in f n", "too deep"),
    ],
)
def test_a_fault_names_its_line(code, message):
    model = one_pass.compile_source(f"mexpr let n = assume (UniformDiscrete 1 2) in\n{code}")
    with pytest.raises(corepl.ModelFault, match=message) as fault:
        model.run(seed=1, threads=2)
    assert fault.value.place.line == 2
