"""The examples that read data files, run as their first comments say."""

import re
import shlex
import shutil

import pytest

import corepl

import one_pass


@pytest.fixture
def follow(cli, examples, tmp_path, monkeypatch):
    shutil.copytree(examples, tmp_path / "examples")
    monkeypatch.chdir(tmp_path / "examples/applied")

    def run(name, *more):
        text = (examples / "applied" / name).read_text().replace("\\\n--", "")
        return cli(*shlex.split(re.search(r"--   corepl (.*)", text)[1]), "--seed", 1, *more)

    return run


def test_primates_to_a_consensus_tree(follow):
    answer = follow("tree_mcmc.mc", "-p", 2000, "--runs", 2, "--json").json
    [tree] = answer["trees"].values()
    support = {tuple(clade["tips"]): clade["support"] for clade in tree["clades"]}
    assert support["Gorilla", "Homo_sapiens", "Pan"] > 0.9
    # With the ages optimised, either other place for these two is 22 lower in log density.
    assert support["Lemur_catta", "Tarsius_syrichta"] > 0.9
    assert open("primates.nwk").read() == tree["consensus"] + "\n"


def test_counts_with_gaps_to_a_plot(follow):
    summary = follow("cases.mc", "--json").json["summary"]
    assert summary["rate[12]"]["sd"] > summary["rate[14]"]["sd"]  # week 13 is missing
    assert open("cases.png", "rb").read(4) == b"\x89PNG"


def test_a_tree_to_a_bayes_factor(follow):
    answer = follow("birth_death.mc", "-m", "smc-bpf", "--json").json
    factor = answer["bayes_factors"]["birth_death"]
    by_quadrature = -283.6900 + 283.2103
    assert factor["log_bayes_factor"] == pytest.approx(by_quadrature, abs=4 * factor["se"])
    assert factor["se"] < 0.05


def test_the_demo(follow):
    outcome = follow("nile.mc")
    assert outcome.status == 0
    assert re.search(r"^drift +\d", outcome.out, re.MULTILINE)


@pytest.mark.parametrize("name", ["outbreak", "hidden_markov", "chest_clinic", "topics_small"])
def test_a_transformed_example_gives_the_same_log_z(examples, name):
    path = examples / f"{name}.mc"
    model = one_pass.compile(path)
    options = {"method": model.method, "delay": "none", "prune": "off"}
    printed = one_pass.compile_source(corepl.emit(path, "transformed"), **options)
    assert printed.run(500, seed=1).log_z == pytest.approx(model.run(500, seed=1).log_z, abs=1e-8)
