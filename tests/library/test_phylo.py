"""The phylogenetics library on problems small enough to sample every ancestral base."""

import math

import numpy as np
import pytest
from scipy import integrate, linalg

import corepl

import one_pass

FREQUENCIES = np.array([0.1, 0.2, 0.3, 0.4])
EXCHANGE = [1.0, 3.0, 0.5, 0.7, 4.0, 1.2]
GTR = f"(gtr {FREQUENCIES.tolist()} {EXCHANGE})"
ALIGNMENT = """map (lam row. {name = row.0, sites = dnaSites row.1})
  [("c", "G-"), ("a", "AT"), ("b", "RC")]"""
TIPS = {
    "a": np.array([[1, 0, 0, 0], [0, 0, 0, 1]]),
    "b": np.array([[1, 0, 1, 0], [0, 1, 0, 0]]),
    "c": np.array([[0, 0, 1, 0], [1, 1, 1, 1]]),
}
TREE = """let leaf = lam name. Leaf {name = name, age = 0.0} in
let tree = Node {age = 1.5, children = [Node {age = 0.5, children = [leaf "a", leaf "b"]}, leaf "c"]} in
"""  # noqa: E501


def site_likelihoods(order, inner_age, root_age):
    rates = np.zeros((4, 4))
    rates[np.triu_indices(4, 1)] = EXCHANGE
    rates = (rates + rates.T) * FREQUENCIES
    rates -= np.diag(rates.sum(axis=1))
    rates /= -FREQUENCIES @ np.diag(rates)

    def lift(message, time):
        return message @ linalg.expm(rates * time).T

    first, second, third = (TIPS[name] for name in order)
    inner = lift(first, inner_age) * lift(second, inner_age)
    return (lift(inner, root_age - inner_age) * lift(third, root_age)) @ FREQUENCIES


def check_log_z(source, z):
    model = one_pass.compile_source(source, prune="off", delay="none")
    result = model.run(2000, seed=1, runs=30)
    assert result.log_z_se < 0.05
    assert abs(result.log_z - math.log(z)) < 4 * result.log_z_se
    return result


def test_fixed_tree_with_two_speeds_and_ambiguity_codes():
    speeds = [1 - math.log(2), 1 + math.log(2)]
    sites = np.mean([site_likelihoods("abc", 0.5 * s, 1.5 * s) for s in speeds], axis=0)
    check_log_z(
        f'include "phylo/clade.mc"\nmexpr {TREE}'
        f"observeAlignment (withGammaRates 1.0 2 {GTR}) ({ALIGNMENT}) tree; ()",
        sites.prod(),
    )


def test_grown_trees_average_over_topologies():
    z = np.mean([site_likelihoods(order, 0.75, 1.25).prod() for order in ("abc", "acb", "bca")])
    check_log_z(
        'include "phylo/clade.mc"\n'
        f"mexpr growTree {GTR} ({ALIGNMENT}) (lam clades. 0.25 * int2float clades)",
        z,
    )


def test_birth_death_matches_its_differential_equations():
    model = one_pass.compile_source(
        f'include "phylo/birth-death.mc"\nexternal process : BirthDeath\nmexpr {TREE}'
        "observeBirthDeath process tree"
    )
    for birth, death in [(1.0, 0.3), (0.7, 0.7), (0.4, 2.0)]:

        def change(_, state, birth=birth, death=death):
            none, one = state
            return [
                death - (birth + death) * none + birth * none**2,
                (2 * birth * none - birth - death) * one,
            ]

        none, one = integrate.solve_ivp(
            change, (0, 1.5), [0.4, 0.6], t_eval=[0.5, 1.5], rtol=1e-10, atol=1e-12
        ).y
        expected = one[1] ** 2 * birth * one[0] / (1 - none[1]) ** 2 * 4 / 6
        process = {"birth": birth, "death": death, "sampled": 0.6}
        found = model.run(1, data={"process": process}).log_z
        assert found == pytest.approx(math.log(expected), abs=1e-7)


def test_simulated_conditioning_divides_by_the_chance_of_survival():
    check_log_z(
        'include "phylo/birth-death.mc"\nmexpr conditionOnSurvival (lam. assume (Bernoulli 0.2))',
        25,
    )


def test_transitions_of_one_rate_matrix_at_many_times():
    model = one_pass.compile_source("""include "matrix.mc"
    external rates : [[Float]]
    external times : [Float]
    mexpr
    let n = length rates in
    let after = matrixExponentials (matrixCreate [n, n] (join rates)) in
    map (lam time. tensorToSeqExn (tensorReshapeExn (after time) [n * n])) times""")
    times = [0, 1e-9, 0.02, 0.3, 5]
    for n in 2, 20, 61:
        rates = np.random.default_rng(n).exponential(size=(n, n)) / 4
        rates -= np.diag(rates.sum(axis=1))
        for matrix in rates, 0 * rates, rates.T - 0.1:
            (found,) = model.run(1, data={"rates": matrix, "times": times}).samples
            for entries, time in zip(found, times, strict=True):
                expected = linalg.expm(time * matrix).ravel()
                assert np.abs(entries - expected).max() < 1e-13 * np.abs(expected).max()
    with pytest.raises(corepl.CoreplError, match="time of at least 0"):
        model.run(1, data={"rates": rates, "times": [-1.0]})


def test_transitions_between_a_few_states():
    rates = np.array([[-1.0, 1.0, 0.0], [0.5, -2.0, 1.5], [0.0, 3.0, -3.0]])
    model = one_pass.compile_source(f"""include "matrix.mc"
    external time : Float
    mexpr
    let p = matrixExponential (matrixMulFloat time (matrixCreate [3, 3] {rates.ravel().tolist()})) in
    tensorToSeqExn (tensorReshapeExn p [9])""")  # noqa: E501
    for time in 0.0, 0.02, 5.0:
        (found,) = model.run(1, data={"time": time}).samples
        assert np.abs(found - linalg.expm(time * rates).ravel()).max() < 1e-14
