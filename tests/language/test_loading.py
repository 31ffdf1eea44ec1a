"""What the front end accepts, and the Core that it gives."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from corepl import frontend, paths
from corepl.core.families import FAMILIES, family_code
from corepl.core.graph import ends
from corepl.core.ir import Builtin, Global, walk
from corepl.core.types import ITEM
from corepl.errors import CompileError, Source


def load(text, **options):
    return frontend.load(Source("m.mc", text), **options)


def load_file(path):
    return frontend.load(Source(path, Path(path).read_text()))


def operations(block):
    return [stmt.args[0].name if stmt.op == "apply" else stmt.op for stmt in walk(block)]


def test_library_is_well_typed():
    assert "seq.mc" in frontend.check_library()


@pytest.mark.parametrize("name", FAMILIES)
def test_each_family_has_code(name):
    assert len(frontend.library(family_code(name)).results) == 1


@pytest.mark.parametrize(
    "text",
    [
        "let id = lam x. x mexpr (id 1, id 1.0)",
        "let none = None () mexpr ([none, Some 1], [none, Some 1.0])",
        "let first = lam p. p.0 mexpr (first (1, 2), first (1.0, 2, 3))",
        "let r = ref [] mexpr modref r [1]; addi (head (deref r)) 1",
        "let f : Unknown -> Int = lam x. 1 mexpr (f 1, f 1.0)",
        "let f : all a. a -> [a] = lam x. let y : a = x in [y]",
        "type Pair a = (a, a) let p : Pair Int = (1, 2) let t : Option Tensor[Float] = None ()",
        "recursive let n : all a. a -> Int = lam x. if true then 0 else n (x, x) end",
        "let length = 1 let pi = 2 let diff = 3 mexpr length + pi + diff",
        "mexpr let x : PruneInt = prune (Poisson 1.0) in let d : DelayFloat = delay (Chi2 1) in 1",
        "mexpr if pruned (prune (Bernoulli 0.5)) then 1 else never",
        "mexpr 1; switch 1 case _ then () end; (observe 1) (Poisson 1.0)",
        "utest unbound with 1 mexpr utest 1 with 1.0 in ()",
        "mexpr infer (LightweightMCMC {continue = (lam. 0, lam n. lam. lam x. (n + x, true))}) "
        "(lam. 1)",
    ],
)
def test_accepted(text):
    assert len(load(text).program.main.results) == 1


def test_core_of_a_model():
    text = "mexpr let p = assume (Beta 2.0 2.0) in let q = p in iter (lam x. weight (q * x)) [1.0]"
    main = load(text).program.main
    assert operations(main) == [
        *("begin", "distribution", "assume", "lambda", "mulf", "weight", "sequence", "iter")
    ]
    draw = main.stmts[2]
    assert (draw.args[0], draw.results[0].name) == (Builtin("assume"), "p")
    assert text[draw.span.start : draw.span.end] == "assume (Beta 2.0 2.0)"
    assert ends(main).args[0] == Global("builtin.mc", "iter")
    assert all(stmt.span is None for stmt in walk(frontend.library(ends(main).args[0])))


def test_operators_follow_the_types():
    text = "mexpr let f = lam a. lam b. a + b in f 1 2 < 3; lam x. -x; 'a' == 'b'"
    assert operations(load(text).program.main)[1:] == [
        *("lambda", "addi", "f", "lti", "lambda", "negf", "equal")
    ]


def test_no_branch_is_copied():
    text = "mexpr lam v. match v with ([1, x] | [x, 2], Some 'a') then exp 1.0 else log 1.0"
    found = operations(load(text).program.main)
    assert (found.count("exp"), found.count("log")) == (1, 1)


def test_infer():
    loaded = load('mexpr infer (BPF {resample = "align", particles = 5}) (lam. 1)')
    statement = ends(loaded.program.main)
    assert loaded.uses_infer and not load("mexpr 1").uses_infer
    assert statement.attr == ("BPF", ("resample", "particles"))
    assert [atom.value for atom in statement.args[1:]] == ["align", 5]


def test_type_of_data_has_constructors_declared_later():
    text = """type Tree con Tip : Option String -> Tree
    external trees : [Tree]
    con Fork : (Tree, Tree) -> Tree"""
    (external,) = load(text).program.externals
    tree = external.type.parts[ITEM]
    tip, fork = tree.parts.values()
    assert [constructor.name for constructor in tree.parts] == ["Tip", "Fork"]
    assert fork.parts["1"] is tree
    assert [c.identity for c in tip.parts] == ["option.mc:Some", "option.mc:None"]


def test_includes_form_one_scope_and_are_spliced_once(write):
    write("lib/a.mc", "let make = exp 1.0 utest unbound with 1 mexpr unbound")
    write("lib/b.mc", 'include "seq.mc" include "../lib/a.mc" let b = log make')
    write("lib/c.mc", "let c = sqrt b")
    main = write("m.mc", 'include "lib/a.mc" include "./lib/b.mc" include "lib/c.mc" let d = sin c')
    loaded = load_file(main)
    assert [source.path for source in loaded.sources] == [
        "m.mc",
        "lib/a.mc",
        "lib/b.mc",
        "lib/c.mc",
    ]
    assert operations(loaded.program.main) == ["exp", "log", "sqrt", "begin", "sin"]


@pytest.mark.parametrize(
    "text, message",
    [
        ('include "loop.mc"', "loop.mc:1:1: `m.mc` includes this file"),
        ('include "stats.mc"', "both beside this file and in the library"),
        ('include "stdlib::stats.mc" mexpr mine', "unknown name `mine`"),
        ('include "./stats.mc" mexpr logSumExp', "unknown name `logSumExp`"),
        ('include "wrong.mc"', "wrong.mc:1:14: expected Int"),
        ("mexpr itemAt", "unknown name `itemAt`"),
    ],
)
def test_wrong_includes(write, text, message):
    write("loop.mc", 'include "m.mc"')
    write("stats.mc", "let mine = 1")
    write("wrong.mc", "let x = negi true")
    with pytest.raises(CompileError, match=message):
        load_file(write("m.mc", text))


def test_long_and_deep_programs():
    limit = sys.getrecursionlimit()
    lets = "mexpr let x = 1.0 in " + "let x = exp x in " * 50_000 + "x"
    assert len(load(lets).program.main.stmts) == 50_001
    tree = "type T con L : () -> T con N : {left : T, right : T} -> T mexpr "
    tree += "N {left = L (), right = " * 5_000 + "L ()" + "}" * 5_000
    assert len(load(tree).program.main.stmts) == 15_002
    assert sys.getrecursionlimit() == limit


def test_cache_entries(tmp_path, monkeypatch):
    folder = tmp_path / "cache"
    monkeypatch.setenv("COREPL_CACHE", str(folder))
    paths.write_cache("entry", b"one\ntwo", "key")
    assert folder.stat().st_mode & 0o777 == 0o700
    assert paths.read_cache("entry", "key") == b"one\ntwo"
    assert paths.read_cache("entry", "other key") is None
    folder.chmod(0o777)
    assert paths.read_cache("entry", "key") is None
    folder.chmod(0o700)
    (folder / "entry").write_bytes((folder / "entry").read_bytes()[:-1])
    assert paths.read_cache("entry", "key") is None
    monkeypatch.setenv("COREPL_CACHE", str(folder / "entry" / "below"))
    paths.write_cache("entry", b"lost")
    assert paths.cache_folder() is None


def test_warm_cache_spares_lark_and_a_damaged_one_is_rebuilt(tmp_path):
    script = (
        "import sys; from corepl import errors, frontend;"
        "frontend.load(errors.Source('m.mc', 'mexpr make 2 pi')); print('lark' in sys.modules)"
    )

    def imports_lark():
        environment = os.environ | {"COREPL_CACHE": str(tmp_path / "cache")}
        return subprocess.check_output([sys.executable, "-c", script], env=environment) == b"True\n"

    assert imports_lark()
    assert not imports_lark()
    for entry in (tmp_path / "cache").iterdir():
        entry.write_bytes(entry.read_bytes()[:100])
    assert imports_lark()


def test_examples_in_the_manual():
    page = (Path(__file__).parents[2] / "docs/language.md").read_text(encoding="utf-8")
    programs = re.findall(r"```corepl\n(.*?)```", page, re.DOTALL)
    assert programs and all(load(text).program.main.stmts for text in programs)
