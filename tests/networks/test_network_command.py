"""`corepl query`, from its arguments to its output."""

import argparse
import json
import math
from pathlib import Path

import pytest

from corepl.cli import query
from corepl.errors import DataError

GARDEN = Path(__file__).parent / "files" / "garden.bif"


@pytest.fixture
def run(capsys):
    def run(*arguments):
        parser = argparse.ArgumentParser()
        query.add_arguments(parser)
        assert query.main(parser.parse_args(list(map(str, arguments)))) == 0
        return capsys.readouterr().out

    return run


def test_the_table_has_bars(run):
    assert run(GARDEN, "--evidence", "Rain=>=5", "-e", "Hose=off").splitlines() == [
        "log P(evidence) = -1.897120",
        "",
        "Lawn    dry        0.2000  " + "█" * 6,
        "        wet/muddy  0.8000  " + "█" * 24,
        "Planet  Earth      1.0000  " + "█" * 30,
    ]


def test_json_has_every_unobserved_variable(run):
    assert json.loads(run(GARDEN, "-e", "Rain=0", "-e", "Lawn=wet/muddy", "--json")) == {
        "format": 1,
        "log_evidence": pytest.approx(math.log(0.5 * 0.25 * 0.7)),
        "marginals": {"Hose": {"off": 0, "on": 1}, "Planet": {"Earth": 1}},
    }


def test_cases_share_the_evidence_of_the_command_line(run, tmp_path):
    (tmp_path / "cases.json").write_text('[{}, {"Rain": 0}]')
    output = run(GARDEN, "--cases", tmp_path / "cases.json", "-e", "Hose=on", "--json")
    chances = [math.exp(answer["log_evidence"]) for answer in json.loads(output)]
    assert chances == pytest.approx([0.25, 0.125])


@pytest.mark.parametrize("text", ["2  1 2  2 0\n", "2\n1 2\n2 0\n", "1\n2 1 2 2 0\n"])
def test_a_uai_evidence_file_in_either_form(run, tmp_path, text):
    (tmp_path / "garden.uai.evid").write_text(text)
    output = run(GARDEN.with_suffix(".uai"), "--cases", tmp_path / "garden.uai.evid")
    assert output.startswith("Case 1: log P(evidence) = -1.897120\n")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (["Lwan=dry"], "no variable 'Lwan'; did you mean 'Lawn'"),
        (["Lawn=DRY"], "'Lawn' has no state 'DRY'; did you mean 'dry'"),
        (["Hose=x"], "the choices are 'off', 'on'"),
        (["Rain=0", "Hose=off", "Lawn=wet/muddy"], "the evidence is impossible"),
        (["Hose=on", "Hose=off"], "'Hose' cannot be both 'on' and 'off'"),
    ],
)
def test_bad_evidence(run, settings, message):
    with pytest.raises(DataError, match=message):
        run(GARDEN, *(f"--evidence={setting}" for setting in settings))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[{},\n{"Rain": }]', "cases.json:2:10: not valid JSON"),
        ('{"Rain": "0"}', "should hold a list of objects"),
        ('[{}, {"Rain": null}]', "case 2: 'Rain' needs the name of one state"),
        ('[{}, {"Rain": "1"}]', "case 2: 'Rain' has no state '1'"),
    ],
)
def test_bad_cases(run, tmp_path, text, message):
    (tmp_path / "cases.json").write_text(text)
    with pytest.raises(DataError, match=message):
        run(GARDEN, "--cases", tmp_path / "cases.json")


@pytest.mark.parametrize("option", ["--evidence=Rain", "--memory-limit=0", "--heuristic=best"])
def test_wrong_usage(run, option):
    with pytest.raises(SystemExit) as caught:
        run(GARDEN, option)
    assert caught.value.code == 2


def test_control_characters_are_spelt_out(run, tmp_path):
    text = GARDEN.read_text().replace("Hose", "Ho\ase").replace("dry", "d\bry")
    (tmp_path / "a.bif").write_text(text)
    (tmp_path / "b.bif").write_text(text.replace("0.75", "-1"))
    with pytest.raises(DataError) as caught:
        run(tmp_path / "b.bif")
    for output in run(tmp_path / "a.bif"), str(caught.value):
        assert r"Ho\x07se" in output
        assert output.replace("\n", "").isprintable()
