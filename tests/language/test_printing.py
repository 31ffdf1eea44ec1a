"""Programs mean what they should, and mean the same once printed and read again."""

from pathlib import Path

import pytest
from conftest import EXAMPLES

import corepl
from corepl import frontend
from corepl.core.ir import DISTRIBUTION_OPS, walk
from corepl.core.pretty import pretty
from corepl.errors import Source
from corepl.specialise import specialise

SEMANTICS = Path(__file__).with_name("semantics.mc")


def core(text, path="m.mc", closed=False):
    program = frontend.load(Source(str(path), text), test=True).program
    return frontend.deep_call(lambda: specialise(program)) if closed else program


def printed(text, path="m.mc", closed=False):
    return frontend.deep_call(lambda: pretty(core(text, path, closed)))


def constructs(program):
    statements = (stmt for body in program.bodies() for stmt in walk(body))
    return {(stmt.op, stmt.attr) for stmt in statements if stmt.op in DISTRIBUTION_OPS}


@pytest.mark.parametrize("form", ["source", "open", "closed"])
def test_semantics(form, write, cli):
    text = SEMANTICS.read_text(encoding="utf-8") + 'mexpr print "passed"'
    if form != "source":
        text = printed(text, closed=form == "closed")
    outcome = cli("check", "--test", write("m.mc", text))
    assert outcome.status == 0, outcome.err
    assert "passed" in outcome.out


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.mc")), ids=lambda path: path.stem)
def test_example_compiles_again(path):
    text = path.read_text(encoding="utf-8")
    original = core(text, path, closed=True)
    again = core(frontend.deep_call(lambda: pretty(original)), closed=True)
    assert constructs(again) == constructs(original)
    assert [data.name for data in again.externals] == [data.name for data in original.externals]
    assert constructs(core(printed(text, path), closed=True)) == constructs(original)


def test_printed_model_gives_the_same_numbers():
    text = """
    type Noise
    con Narrow : () -> Noise
    con Wide : {sd : Float} -> Noise
    external length : [{y : Option Float}]
    mexpr
    let noise = if assume (Bernoulli 0.3) then Wide {sd = 3.0} else Narrow () in
    let sd = match noise with Wide wide then wide.sd else 1.0 in
    let move = if assume (Bernoulli 0.5) then lam x. x + sd else lam x. -x in
    let law = if sd > 2.0 then Laplace 0.0 sd else Gaussian 0.0 sd in
    (foldl (lam state. lam row.
      let x = move state.0 + assume law in
      (match row.y with Some y then observe y (Gaussian x 1.0) else ());
      (x, state.1 + 1)) (0.0, 0) length).0"""
    data = {"length": [{"y": 1.0}, {"y": None}, {"y": -0.5}]}
    results = [
        corepl.compile_source(model, method="is-lw", delay="none", prune="off").run(
            particles=200, seed=1, data=data
        )
        for model in (text, printed(text, closed=True))
    ]
    assert results[1].log_z == pytest.approx(results[0].log_z, rel=1e-12)
    assert results[1].samples == pytest.approx(results[0].samples, rel=1e-12)


def test_layout():
    text = """external ys : [Float]
    mexpr
    let m = assume (Gaussian 0.0 1.0) in
    iter (lam y. observe y (Gaussian (mulf (addf m 1.0) 2.0) 1.0); weight (negf y)) ys;
    m"""
    assert printed(text) == (
        "external ys : [Float]\n"
        "\n"
        "mexpr\n"
        "let m = assume (Gaussian 0.0 1.0) in\n"
        "iter (lam y.\n"
        "  observe y (Gaussian ((m + 1.0) * 2.0) 1.0);\n"
        "  weight (-y)) ys;\n"
        "m\n"
    )


def test_the_model_of_an_infer_is_shown_rewritten(write):
    model = "lam. let p = assume (Beta 2.0 2.0) in observe true (Bernoulli p); p"
    path = write("coin.mc", f"mexpr infer (Importance {{particles = 9}}) ({model}); ()")
    printed = corepl.emit(path, "transformed")
    assert "-- assume (Beta 3.0 2.0)" in printed
    corepl.compile_source(printed)
