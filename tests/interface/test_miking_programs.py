"""Programs in the style of Miking CorePPL's models run unchanged, and give the known answers."""

import itertools
import math
from pathlib import Path

import numpy as np
import pytest
from scipy import integrate, linalg, special, stats

PROGRAMS = Path(__file__).parent / "miking"


@pytest.fixture
def agrees(cli):
    def run(name, log_z, *options, method="smc-bpf"):
        settings = "-m", method, "--runs", 16, "--seed", 1, "--json"
        answer = cli("run", PROGRAMS / name, *settings, *options).json
        assert answer["log_z_se"] < 0.02
        assert answer["log_z"] == pytest.approx(log_z, abs=4 * answer["log_z_se"] + 1e-9)
        return answer

    return run


def test_birth_death_with_constructors_across_files(agrees):
    def likelihood(birth, death=0.2, rho=0.8):
        def leaves_one(age):
            decay = math.exp((death - birth) * age)
            below = rho * birth + (birth * (1 - rho) - death) * decay
            return rho * (birth - death) ** 2 * decay / below**2

        return birth * leaves_one(2.5) ** 2 * leaves_one(1.0)

    agrees("crbd.mc", math.log(integrate.quad(likelihood, 0.2, 0.6)[0] / 0.4))


def test_epidemic(agrees):
    masses = {(10, 2): 1.0}
    for reported in 1, 2, None, 1:
        before, masses = masses, {}
        for (well, ill), mass in before.items():
            falls = stats.binom.pmf(range(well + 1), well, 1 - math.exp(-1.5 * ill / 12))
            if reported is not None:
                falls *= stats.binom.pmf(reported, range(well + 1), 0.6)
            recoveries = stats.binom.pmf(range(ill + 1), ill, 0.3)
            for (new, cured), chance in np.ndenumerate(np.outer(falls, recoveries)):
                state = well - new, ill + new - cured
                masses[state] = masses.get(state, 0.0) + mass * chance
    agrees("sir.mc", math.log(sum(masses.values())), method="smc-apf")


def test_topics(agrees):
    def log_evidence(draws, concentration, size):
        counts = np.bincount(draws, minlength=size)
        gained = special.gammaln(concentration + counts) - special.gammaln(concentration)
        return gained.sum() - math.log(special.poch(size * concentration, len(draws)))

    words = np.array([0, 0, 1, 2, 2, 1])
    terms = [
        sum(log_evidence(document, 1.0, 2) for document in (topics[:3], topics[3:]))
        + sum(log_evidence(words[topics == topic], 0.5, 3) for topic in (0, 1))
        for topics in map(np.array, itertools.product((0, 1), repeat=6))
    ]
    agrees("lda.mc", special.logsumexp(terms))


def test_a_filter_that_prints_its_samples(cli):
    first, *rest = cli("run", PROGRAMS / "state_space.mc", "--seed", 1).out.splitlines()
    values, log_weights = np.loadtxt(rest).T
    steps, ys = np.arange(1, 6), np.array([0.4, 1.1, 0.9, 2.3, 2.0])
    covariance = np.minimum.outer(steps, steps) + 0.25 * np.eye(5)
    log_z = stats.multivariate_normal.logpdf(ys, 0.5 * steps, covariance)
    mean = 2.5 + steps @ np.linalg.solve(covariance, ys - 0.5 * steps)
    # Each of the five steps keeps an ESS of over a third, and the state's sd is under a half.
    assert len(values) == 4000
    assert float(first) == pytest.approx(log_z, abs=4 * math.sqrt(5 * 2 / 4000))
    assert values @ np.exp(log_weights) == pytest.approx(mean, abs=4 * 0.5 * math.sqrt(4 / 4000))


def test_matrices_and_tensors(agrees):
    def density(time):
        moved = 1 - math.exp(-3 * time)
        return 2 * math.exp(-2 * time) * moved / 3 * (1 - 2 * moved / 3)

    answer = agrees("matrices.mc", math.log(integrate.quad(density, 0, 40)[0]))
    assert answer["summary"]["ones"] == pytest.approx({"mean": 2, "sd": 0})


def test_strings_and_utests(cli):
    assert cli("check", "--test", PROGRAMS / "strings.mc").status == 0
    arguments = "-m", "is-lw", "--format", "cppl", "--seed", 1
    lines = cli("run", PROGRAMS / "strings.mc", *arguments).out.splitlines()
    assert {line.rpartition(" ")[0] for line in lines[1:]} == {"Pan 3", "Homo sapiens 12"}


def test_delay_marks(agrees):
    counts = stats.nbinom.logpmf(3, 2.5, 1 / 3) + stats.nbinom.logpmf(6, 5.5, 3 / 5)
    log_z = counts + stats.betabinom.logpmf(4, 10, 2, 3) + stats.norm.logpdf(1.5, 1, math.sqrt(37))
    assert agrees("delayed.mc", log_z, "--delay", "dynamic")["log_z_se"] < 1e-9


def test_prune_marks_with_a_redeclared_type(agrees):
    def along(time):
        return linalg.expm(time * (1 - 4 * np.eye(4)) / 3)

    seen = np.vstack((np.eye(4), np.ones(4)))
    a, b, c = seen[[[0, 1, 2], [0, 1, 4], [0, 3, 2]]]
    root = (a @ along(0.2) * (b @ along(0.2))) @ along(0.3) * (c @ along(0.5))
    assert agrees("pruned.mc", np.log(root.mean(axis=1)).sum())["log_z_se"] < 1e-9
