"""Each family's `fromChoices` against its own `sample` and `logDensity`."""

from functools import cache

import numpy as np
import pytest
from scipy import stats

from corepl.core.families import FAMILIES

import one_pass

DRAWS = 20_000
SAMPLES = "[(0.0, 1.0), (negf inf, 3.0), (log 3.0, 5.0)]"
LAWS = {
    "Bernoulli": "0.3",
    "Binomial": "7 0.4",
    "Categorical": "[1.0, 0.0, 3.0]",
    "Multinomial": "5 [1.0, 0.0, 2.0, 3.0, 0.0]",
    "Poisson": "3.0",
    "Geometric": "0.3",
    "UniformDiscrete": "(negi 2) 4",
    "Uniform": "2.0 6.0",
    "Reciprocal": "1.0 5.0",
    "Gaussian": "1.0 2.0",
    "Exponential": "4.0",
    "Gamma": "2.5 3.0",
    "Beta": "1.5 2.0",
    "Chi2": "3",
    "Dirichlet": "[1.5, 2.0, 3.5]",
    "TreeInferenceCategorical": "[1.0, 3.0] [[0, 1], [2, 5]]",
    "Empirical": f"{SAMPLES} (cumulativeWeights {SAMPLES}) nan nan",
    "NegativeBinomial": "2.5 0.4",
    "BetaBinomial": "9 2.0 3.0",
    "Lomax": "7.0 3.0",
    "StudentT": "8.0 1.0 2.0",
    "InverseGamma": "6.0 2.0",
    "LogNormal": "0.5 0.4",
    "Laplace": "1.0 2.0",
    "Cauchy": "0.0 1.0",
    "MultivariateGaussian": "[1.0, 2.0] [[1.0, 0.6], [0.6, 2.0]]",
}
AS_FLOATS = {
    "Bool": "[if x then 1.0 else 0.0]",
    "Int": "[int2float x]",
    "[Int]": "map int2float x",
    "[Float]": "x",
}

# Each row of `given` holds the choices of one draw; those that it lacks come from their priors.
MODEL = """
external choice : String
external given : [[Option Float]]
mexpr
let try = lam fromChoices. lam sample.
  map (lam row.
    let made = ref [] in
    let total = ref 0.0 in
    let chooser = lam fromFloat. lam toFloat. lam draw. lam density.
      let place = length (deref made) in
      let u = if place < length row then fromFloat (optionGetOr nan (get row place)) else draw () in
      modref made (snoc (deref made) (toFloat u));
      modref total (deref total + density u);
      u in
    let toInt = lam u.
      if u > 9e18 then 9223372036854775807 else if u < -9e18 then slli 1 63 else roundfi u in
    let real = chooser (lam u. u) (lam u. u) in
    let x = fromChoices
      {real = real, located = unlocated real, count = chooser toInt int2float,
       label = chooser toInt int2float} in
    {value = x.0, choices = deref made, ofChoices = deref total, ofValue = x.1,
     sampled = sample ()}) given in
"""


@cache
def model():
    includes, lines = 'include "internal/inference/traced_draws.mc"\n', ""
    for name, arguments in LAWS.items():
        family = FAMILIES[name]
        includes += f'include "internal/distributions/{family.file}"\n'
        record = f"{name[0].lower()}{name[1:]}Family"
        density = f"{record}.logDensity {arguments} x" if family.has_density else "nan"
        floats = AS_FLOATS.get(family.value, "[x]")
        lines += (
            f'if choice == "{name}" then try\n'
            f"  (lam c. let x = {record}.fromChoices c {arguments} in ({floats}, {density}))\n"
            f"  (lam. let x = {record}.sample {arguments} in {floats}) else\n"
        )
    return one_pass.compile_source(f"{includes}{MODEL}{lines}never", delay="none", prune="off")


def run(name, given):
    data = {"choice": name, "given": [np.array(row, float) for row in given]}
    rows = model().run(1, seed=1, data=data).samples[0]
    fields = ("value", "ofValue", "choices", "ofChoices", "sampled")
    return {field: np.array([row[field] for row in rows]) for field in fields}


def test_every_family_is_tried():
    assert LAWS.keys() == FAMILIES.keys()


@pytest.mark.parametrize("name", LAWS)
def test_choices_from_their_priors_make_the_familys_draw(name):
    found = run(name, [[]] * DRAWS)
    # The product of a vector's entries shows how they depend on each other.
    made, sampled = ([*found[key].T, found[key].prod(axis=1)] for key in ("value", "sampled"))
    for ours, theirs in zip(made, sampled, strict=True):
        assert stats.ks_2samp(ours, theirs, method="asymp").pvalue > 1e-4


@pytest.mark.parametrize("name", [name for name in LAWS if FAMILIES[name].has_density])
def test_density_of_the_choices_is_that_of_the_value(name):
    found = run(name, [[]] * 50)
    expected, count = found["ofValue"], found["choices"].shape[1]
    if FAMILIES[name].continuous:
        step = 1e-5
        slopes = [
            run(name, found["choices"] + shift)["value"]
            - run(name, found["choices"] - shift)["value"]
            for shift in step * np.eye(count)
        ]
        jacobians = np.stack(slopes, axis=1)[:, :, :count] / (2 * step)
        expected = expected + np.linalg.slogdet(jacobians)[1]
    assert found["ofChoices"] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("name", [name for name in LAWS if not FAMILIES[name].continuous])
def test_masses_of_the_choices_sum_to_one(name):
    count = run(name, [[]])["choices"].shape[1]
    grid = np.arange(-3, 200) if count == 1 else np.arange(-1, 7)
    rows = np.stack(np.meshgrid(*[grid] * count), axis=-1).reshape(-1, count)
    assert np.exp(run(name, rows)["ofChoices"]).sum() == pytest.approx(1)


@pytest.mark.parametrize("name", LAWS)
def test_any_choice_is_safe(name):
    count = run(name, [[]])["choices"].shape[1]
    outside = [np.inf, -np.inf, np.nan] if FAMILIES[name].continuous else [-1e19, -1e9]
    far = [1e308, -1e308, 1e9]
    densities = run(name, [[u] * count for u in outside + far])["ofChoices"]
    assert set(densities[: len(outside)]) == {-np.inf}
    assert np.all(densities < -30)
