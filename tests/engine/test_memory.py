"""Tail calls use no stack, and the collectors keep just what a particle can reach."""

from pathlib import Path

import pytest

import corepl

import one_pass

# The case in `memory.mc`, its size, the particles, and the answer if that is not the size.
CASES = {
    "mutual tail calls": (0, 60_000_000, 1, None),
    "tail calls through closures": (1, 60_000_000, 1, None),
    "continuations": (2, 1_000_000, 1, None),
    "old cells": (3, 50_000, 2, None),
    "nested loops": (4, 40_000, 2, None),
    "sharing": (5, 0, 20, 60),
    "paths": (6, 300, 2_000, None),
    "cyclic cells": (7, 60, 2_000, None),
    "large state before the first draw": (8, 12_000, 3, None),
}


@pytest.fixture(scope="module", params=["smc-bpf", "smc-apf", "is-lw"])
def model(request):
    return corepl.compile(Path(__file__).with_name("memory.mc"), method=request.param)


@pytest.mark.parametrize("name", CASES)
def test_values_survive(model, name):
    which, size, particles, answer = CASES[name]
    data = {"which": which, "n": size}
    result = model.run(particles, seed=1, threads=3, resample_frac=1.0, data=data)
    assert set(result.samples) == {answer or size}


def test_cells_written_in_steps_that_allocate_nothing():
    source = """mexpr
    let cells = create 20 (lam i. ref (make 3 i)) in
    let sevens = create 20 (lam. assume (UniformDiscrete 7 7)) in
    recursive let go = lam t.
      if t == 0 then () else
      modref (get cells (modi t 20)) sevens;
      weight (assume (Gaussian 0.0 1.0)); resample; go (t - 1)
    in go 300;
    foldl addi 0 (map (lam cell. foldl addi 0 (snoc (deref cell) 1)) cells)"""
    result = one_pass.compile_source(source, delay="none").run(500, seed=1, threads=1)
    assert set(result.samples) == {20 * (20 * 7 + 1)}
