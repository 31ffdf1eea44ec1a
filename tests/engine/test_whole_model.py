"""What belongs to a model: the draws and weights of included files do, and seeds do not."""

import math

import numpy as np
import pytest
from scipy import special

import one_pass

PRIOR = "let bias = assume (Beta 2.0 2.0)"
FLIPS = "iter (lam f. observe f (Bernoulli bias)) (make 8 true ++ make 2 false)"
LOG_Z = special.betaln(10, 4) - special.betaln(2, 2)
SD = math.sqrt(10 * 4 / (14**2 * 15))

# An included file, and the main one.
COINS = {
    "prior": (PRIOR, f"{FLIPS}; bias"),
    "all": (f"{PRIOR} let seen = {FLIPS}; resample", "bias"),
    "weight": (f"{PRIOR} let w = weight (8.0 * log bias + 2.0 * log (1.0 - bias))", "bias"),
    "drift": ("let bias = assumeDrift (Beta 2.0 2.0) (lam. Beta 1.0 1.0)", f"{FLIPS}; bias"),
    "cells": (
        """let cell = ref 0.0
        recursive let fill = lam n.
          if n == 0 then modref cell (assume (Beta 2.0 2.0)) else fill (n - 1) end
        let filled = fill 100
        let bias = deref cell
        let emptied = modref cell 0.0""",
        f"{FLIPS}; bias + deref cell",
    ),
    "seed": ("", f"setSeed 42; {PRIOR} in {FLIPS}; bias"),
    "seed of a plain draw": ("", f"randSetSeed 1; let bias = betaSample 2.0 2.0 in {FLIPS}; bias"),
    "included seed": (f"let seeded = setSeed 42 {PRIOR}", f"{FLIPS}; bias"),
}


def compiled(write, included, main, **options):
    write("part.mc", included)
    return one_pass.compile(write("model.mc", f'include "part.mc" mexpr {main}'), **options)


def check_coin(result):
    """Each method here is worth at least 1,000 samples."""
    found = result.summary()["result"]
    assert (found["mean"], found["sd"]) == pytest.approx((10 / 14, SD), abs=4 * SD / 30)
    assert result.log_z is None or result.log_z == pytest.approx(LOG_Z, abs=4 / 30)


@pytest.mark.parametrize("name", COINS)
@pytest.mark.parametrize("delay", ["auto", "none"])
def test_a_coin(name, delay, write):
    check_coin(compiled(write, *COINS[name], delay=delay).run(seed=1))


@pytest.mark.parametrize("name", ["all", "seed"])
@pytest.mark.parametrize("method", ["smc-apf", "smc-nested", "pmcmc-pimh", "mcmc-lightweight"])
def test_other_methods(name, method, write):
    model = compiled(write, *COINS[name], method=method, delay="none")
    check_coin(model.run(100 if method in ("smc-nested", "pmcmc-pimh") else 20_000, seed=1))


def test_included_variables_are_delayed_and_pruned(write):
    included = f"{PRIOR} let k = assume (Bernoulli 0.25) let w = observe k (Bernoulli 0.9)"
    result = compiled(write, included, f"{FLIPS}; bias").run(2)
    assert result.log_z == pytest.approx(LOG_Z + math.log(0.25 * 0.9 + 0.75 * 0.1))


def test_the_rest_of_an_included_file_runs_once(write, capfd):
    included = f'{PRIOR} let said = print "once" let y = setSeed 7; gaussianSample 0.0 1.0'
    model = compiled(write, included, "y")
    assert len(np.unique(model.run(100, runs=2).samples)) == 1
    assert capfd.readouterr().out == "once" * 2


def test_a_seed_fixes_a_program_but_not_the_particles_of_its_models(capfd):
    model = one_pass.compile_source(f"""mexpr setSeed 1;
    let coin = lam. setSeed 2; {PRIOR} in {FLIPS}; bias in
    print (float2string (expectation (infer (Importance {{particles = 5000}}) coin)) ++ " ")""")
    for seed in 1, 2:
        model.run(seed=seed)
    first, second = map(float, capfd.readouterr().out.split())
    assert first == second == pytest.approx(10 / 14, abs=4 * SD / 30)


# Too large to be inlined at each of its calls.
SIMULATE = "let simulate = lam seed. setSeed seed; 0.0" + " + gaussianSample 0.0 1.0" * 150
SIMULATIONS = "[" + ", ".join(["simulate 1"] * 20) + "]"


def test_a_function_keeps_its_seed_outside_the_model_that_also_calls_it(write):
    model = compiled(write, f"{SIMULATE} let fixed = {SIMULATIONS}", f"(fixed, {SIMULATIONS})")
    fixed, own = zip(*model.run(5, seed=1).samples, strict=True)
    assert (len(np.unique(fixed)), len(np.unique(own))) == (1, 5 * 20)
