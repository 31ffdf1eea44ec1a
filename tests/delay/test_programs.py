"""Awkward programs mean the same with and without delay."""

import math
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import corepl
from corepl.api import compiling

SECTIONS = Path(__file__).with_name("programs.txt").read_text().split("\n== ")
PROGRAMS = dict(section.removeprefix("== ").split("\n", 1) for section in SECTIONS)
HEADER = """
include "common.mc"
include "stdlib::internal/machine.mc"
external which : Int
external n : Int
external fixed : [Float]
type Tree
con Tip : Float -> Tree
con Fork : (Tree, Tree) -> Tree
mexpr
"""
CASES = (f"if which == {i} then pow ({text}) 1.0 else" for i, text in enumerate(PROGRAMS.values()))
SOURCE = HEADER + "\n".join(CASES) + " 0.0"
RUNS = 12


@cache
def compiled(mode, source=SOURCE):
    return corepl.compile_source(source, method="smc-bpf", delay=mode, prune="off")


@cache
def estimates(mode, which, source=SOURCE):
    """Z and Z times the posterior mean, for each run."""
    data = {"which": which, "n": 3, "fixed": [0.4, 0.7]}
    model = compiled(mode, source)
    results = [
        model.run(5000, seed=seed + 100 * len(mode), data=data, resample_frac=1, threads=1)
        for seed in range(RUNS)
    ]
    return np.array([math.exp(r.log_z) * np.array([1, r.weights @ r.samples]) for r in results])


def assert_same(found, plain):
    error = np.sqrt((found.var(axis=0, ddof=1) + plain.var(axis=0, ddof=1)) / RUNS)
    assert (abs(found.mean(axis=0) - plain.mean(axis=0)) < 5 * error).all()


@pytest.mark.parametrize("mode", ["dynamic", "auto"])
@pytest.mark.parametrize("which", range(len(PROGRAMS)), ids=list(PROGRAMS))
def test_delay_keeps_z_and_the_posterior(mode, which):
    assert_same(estimates(mode, which), estimates("none", which))


def test_static_delay_draws_what_goes_into_a_mixed_list():
    name = "families that share a list"
    which = list(PROGRAMS).index(name)
    assert_same(estimates("static", which, HEADER + PROGRAMS[name]), estimates("none", which))


@pytest.mark.parametrize(
    "name", ["closures, trees and first-class distributions", "data in a list of delayed values"]
)
def test_the_transformed_program_means_the_same(write, name):
    source = compiling.emit(write("model.mc", HEADER + PROGRAMS[name]), "transformed", prune="off")
    which = list(PROGRAMS).index(name)
    assert_same(estimates("none", which, source), estimates("none", which))
