"""The hook between passes."""

import re

import pytest

import corepl
from corepl import pipeline
from corepl.core.check import MalformedCore
from corepl.core.ir import Stmt, Var

COIN = "mexpr let p = assume (Beta 2.0 2.0) in observe true (Bernoulli p); p"


def test_a_failing_check_names_the_pass(monkeypatch):
    def careless(compilation):
        compilation.program.main.stmts.append(Stmt("weight", [], [Var()]))
        return False

    monkeypatch.setenv("COREPL_CHECK", "1")
    monkeypatch.setattr(pipeline, "fuse_loops", careless)
    with pytest.raises(MalformedCore, match="after the pass `careless`: weight: .* not bound"):
        corepl.compile_source(f"{COIN} -- damaged")


def test_times_name_the_passes_that_apply_even_for_a_cached_model(monkeypatch, capsys):
    corepl.compile_source(COIN, method="is-lw")
    assert not capsys.readouterr().err
    monkeypatch.setenv("COREPL_TIMES", "1")
    corepl.compile_source(COIN, method="is-lw")
    names = re.findall(r"^ *\d+\.\d ms  (\w+)$", capsys.readouterr().err, re.MULTILINE)
    assert names[:2] == ["specialise", "gather_model"]
    assert "delay_sampling" in names
    assert "place_checkpoints" not in names


def test_dumps_show_what_each_pass_changed(monkeypatch, tmp_path):
    monkeypatch.setenv("COREPL_DUMP", str(tmp_path / "dumps"))
    corepl.compile_source(COIN)
    dumps = {f.stem.partition("-")[2]: f.read_text() for f in sorted(tmp_path.glob("dumps/*"))}
    assert list(dumps)[0] == "start"
    assert "p%1 = assume Beta (2.0, 2.0)" in dumps["start"]
    assert "assume Beta (3.0, 2.0)" in dumps["promote_cells"]
    assert "assume" not in dumps["expand_distributions"]
    assert "prune" not in dumps


def test_the_model_of_an_infer_goes_through_the_passes(monkeypatch, tmp_path):
    monkeypatch.setenv("COREPL_DUMP", str(tmp_path))
    model = COIN.removeprefix("mexpr")
    corepl.compile_source(
        f"mexpr expectation (infer (Importance {{particles = 9}}) (lam. {model}))"
    )
    assert len(list(tmp_path.glob("*-start.core"))) == 2
    assert len(list(tmp_path.glob("*-delay_sampling.core"))) == 1
