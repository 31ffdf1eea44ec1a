"""Adds the family of docs/architecture.md, and a continuous one, as a newcomer would."""

import re
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy import integrate, stats

import corepl
from corepl import paths
from corepl.checker.constructs import DISTRIBUTIONS, Form
from corepl.core.families import FAMILIES, Family, family_code
from corepl.errors import CompileError, Source
from corepl.fates import PRUNED
from corepl.frontend import units
from corepl.inference.methods import METHODS

import one_pass

RECIPE = (Path(__file__).parents[2] / "docs/architecture.md").read_text("utf-8")
COINS = re.search(r'include "../choices.mc".*?\n   }', RECIPE, re.DOTALL)[0]
COINS_ROW = eval(re.search(r'(Family\("Coins".*\))\n', RECIPE)[1])

RAMP = """include "../choices.mc"
let family = {
  check = lam top. require (top > 0.0) "Ramp: the top must be positive",
  sample = lam top. top * sqrt (unitUniform ()),
  logDensity = lam top. lam x. if x < 0.0 || x > top then impossible else log (2.0 * x / top / top),
  mean = lam top. top / 1.5,
  fromChoices = lam choose. lam top. top * sqrt (chooseFraction choose)
}"""
RAMP_ROW = Family("Ramp", "ramp.mc", {"top": "Float"}, "Float", continuous=True)

MODEL = """mexpr
let x = assume (Ramp 2.0) in
let heads = assume (Coins 5) in
observe 3.0 (Gaussian (x + int2float heads) 1.0);
observe 1 (Coins heads);
x"""


@pytest.fixture
def add_family(monkeypatch):
    def add(row, text):
        # The library's cache goes by a file's name.
        row = replace(row, file=f"{zlib.crc32(text.encode())}-{row.file}")
        monkeypatch.setitem(FAMILIES, row.name, row)
        monkeypatch.setitem(DISTRIBUTIONS, row.name, Form(row.parameters, f"Dist {row.value}"))
        file, read = family_code(row.name).file, units.read_library_file
        source = Source(str(paths.STDLIB / file), text)
        monkeypatch.setattr(
            units, "read_library_file", lambda name: source if name == file else read(name)
        )

    add(COINS_ROW, COINS)
    add(RAMP_ROW, RAMP)
    return add


def moment(power):
    heads = np.arange(6)
    masses = stats.binom.pmf(heads, 5, 0.5) * stats.binom.pmf(1, heads, 0.5)
    return integrate.quad(lambda x: x**power * x / 2 * stats.norm.pdf(3, x + heads) @ masses, 0, 2)[
        0
    ]


@pytest.mark.parametrize("prune", ["off", "auto"])
@pytest.mark.parametrize("method", METHODS)
def test_new_families_work_under_every_method(add_family, method, prune):
    model = one_pass.compile_source(MODEL, method=method, prune=prune)
    runs = [model.run(300, iterations=300, seed=seed) for seed in range(20)]
    means = [run.summary()["result"]["mean"] for run in runs]
    assert np.mean(means) == pytest.approx(moment(1) / moment(0), abs=4 * stats.sem(means))
    if runs[0].log_z is not None:
        zs = np.exp([run.log_z for run in runs])
        assert zs.mean() == pytest.approx(moment(0), abs=4 * stats.sem(zs))


def test_a_new_family_with_bounds_is_pruned(add_family, write):
    fates = {fate.name: fate.fate for fate in corepl.explain(write("model.mc", MODEL))}
    assert fates["heads"] == PRUNED


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("fromChoices =", "fromchoices =", "the record of `Ramp` needs a field `fromChoices : "),
        ("let family", "let ramp", "the file of `Ramp` must define the record `family`"),
        ("mean = lam top. top / 1.5", "mean = 1.0", "for the field `mean` of `Ramp`, found Float"),
        ("chooseFraction choose", "int2float (choose.label (lam. 0) (lam. 0.0))", "`label`"),
    ],
)
def test_a_faulty_record_is_reported(add_family, old, new, message):
    add_family(RAMP_ROW, RAMP.replace(old, new))
    with pytest.raises(CompileError, match=message) as caught:
        corepl.compile_source(f"{MODEL} -- not cached: {new}")
    assert caught.value.place.path.endswith("ramp.mc")
