"""The library's functions are compiled apart from a model, cached, and linked to it."""

import math
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from functools import reduce

import pytest

import corepl
from corepl import compiler, linking, paths
from corepl.backend import Lowered
from corepl.errors import ModelFault
from corepl.runtime import jit
from corepl.runtime.native import Library, NativeFunction

import one_pass

MIXTURE = """mexpr
let levels = [-1.0, 0.5, 2.0, 3.0] in
let shift = assume (Laplace 0.0 1.0) in
let first = prune (Categorical [0.2, 0.3, 0.5]) in
let second = prune (Categorical (get [[0.9, 0.1], [0.5, 0.5], [0.2, 0.8]] (pruned first))) in
observe 0.3 (Gaussian (get levels (pruned first + pruned second)) (1.0 + absf shift));
(pruned first, pruned second)
"""


@pytest.fixture
def compiled(monkeypatch):
    """The text of each module that LLVM is given."""
    compile_ir, texts = jit.compile_ir, []

    def noting(text, cpu):
        texts.append(text)
        return compile_ir(text, cpu)

    monkeypatch.setattr(jit, "compile_ir", noting)
    return texts


@pytest.fixture
def linked(monkeypatch):
    """The texts of the pieces of the last model that was linked."""
    texts = []

    def noting(lowered, cpu):
        texts[:] = [text for text, _ in lowered.pieces]
        return linking.link(lowered, cpu)

    monkeypatch.setattr(compiler, "link", noting)
    return texts


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("COREPL_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def lines(texts):
    return sum(text.count("\n") for text in texts)


def giving(number):
    """A program whose `setup` returns this."""
    text = f"""
@data = global [2 x i64] [i64 1, i64 0]
define i64 @setup() {{
  ret i64 {number}
}}"""
    return Lowered([(text, [])], None, {}, [], 0)


def result_of(code):
    library = Library(code)
    return NativeFunction(library.setup)(0, 0, 0, 0, 0, 0)


def test_tree_models_share_the_librarys_code(examples, tmp_path, compiled, linked):
    folder = shutil.copytree(examples, tmp_path / "examples")
    corepl.compile(folder / "phylogeny.mc")
    text = (folder / "phylogeny.mc").read_text()
    text = text.replace("mexpr", "mexpr\nlet start = assume (Exponential 50.0) in")
    (folder / "phylogeny.mc").write_text(text.replace(") 0.0\n", ") start\n"))
    compiled.clear()
    corepl.compile(folder / "phylogeny.mc")
    assert len(linked) > 50
    assert set(compiled) <= {linked[0]}

    compiled.clear()
    corepl.compile(folder / "phylogeny_jc.mc")
    assert lines(set(compiled) - {linked[0]}) < 0.1 * lines(linked)


def test_pieces_compute_what_one_module_does(monkeypatch, linked):
    apart = one_pass.compile_source(MIXTURE, path="apart.mc").run(200, seed=1)
    assert len(linked) > 1
    lower = compiler.lower
    monkeypatch.setattr(compiler, "lower", lambda program, **_: lower(program))
    whole = one_pass.compile_source(MIXTURE, path="whole.mc").run(200, seed=1)
    assert len(linked) == 1
    assert apart.log_z == pytest.approx(whole.log_z, abs=1e-9)
    assert str(apart.samples) == str(whole.samples)


def test_cached_code_blames_the_lines_of_the_model_that_it_is_linked_to(linked):
    model = """include "internal/machine.mc" external xs : [Float] mexpr {}
        outlined (lam xs. seldom ();
          get xs 7) xs"""
    pieces = []
    for line, before in (3, ""), (5, "weight (get xs 0);\nweight (get xs 1);\n"):
        with pytest.raises(ModelFault, match=f"<model>:{line}:"):
            one_pass.compile_source(model.format(before)).run(1, data={"xs": [1.0, 2.0]})
        pieces += linked[1:]
    assert len(pieces) == 2
    assert pieces[0] == pieces[1]


def test_a_large_function_is_not_copied_for_each_piece_that_calls_it(linked):
    steps = "".join(f"let x = cos (x + {step}.5) in " for step in range(150))
    calls = " + ".join(f"outlined (lam xs. seldom (); far (get xs {k})) xs" for k in range(4))
    text = f"""include "internal/machine.mc" external xs : [Float]
        mexpr let far = outlined (lam x. {steps} x) in {calls}"""
    starts = [0.0, 1.0, 2.0, 3.0]
    found = one_pass.compile_source(text).run(1, data={"xs": starts}).samples[0]
    ends = [reduce(lambda x, step: math.cos(x + step + 0.5), range(150), x) for x in starts]
    assert found == pytest.approx(sum(ends))
    assert len(linked) == 1 + 4 + 1
    assert sum("cos" in text for text in linked) == 1


def test_a_saved_model_needs_no_cache(write, request, compiled):
    model = one_pass.compile_source(MIXTURE)
    model.save("saved.cpl")
    folder = request.getfixturevalue("cache")
    compiled.clear()
    assert corepl.load("saved.cpl").run(50, seed=1).log_z == model.run(50, seed=1).log_z
    assert not compiled
    assert not list(folder.glob("*"))


def test_code_is_kept_for_one_text_and_processor(cache, compiled):
    cpu = jit.host_cpu()
    assert [result_of(linking.link(giving(n), cpu)) for n in (1, 2, 1, 2)] == [1, 2, 1, 2]
    assert len(compiled) == 2
    linking.link(giving(1), "generic:")
    assert len(compiled) == 3


def test_a_damaged_or_misplaced_piece_is_compiled_again(cache):
    cpu = jit.host_cpu()
    for number in 1, 2:
        linking.link(giving(number), cpu)
    first, second = cache.glob("piece-*")
    second.write_bytes(first.read_bytes())
    first.write_bytes(first.read_bytes()[:-9])
    assert [result_of(linking.link(giving(n), cpu)) for n in (1, 2)] == [1, 2]


def test_a_full_cache_drops_what_was_used_least_recently(cache):
    for age in range(12):
        paths.write_cache(f"piece-{age}", b"code")
        os.utime(cache / f"piece-{age}", (1000 - age, 1000 - age))
    paths.write_cache("other", b"code")
    assert paths.read_cache("piece-11") == b"code"
    paths.trim_cache("piece-", 8)
    kept = {f"piece-{age}" for age in (0, 1, 2, 3, 4, 5, 11)}
    assert {entry.name for entry in cache.iterdir()} == {"other", *kept}


def test_links_at_once_may_evict_each_other(cache, monkeypatch):
    monkeypatch.setattr(linking, "KEPT_PIECES", 3)
    numbers = list(range(8)) * 5
    with ThreadPoolExecutor(4) as pool:
        codes = list(pool.map(lambda n: linking.link(giving(n), jit.host_cpu()), numbers))
    assert list(map(result_of, codes)) == numbers
    assert len(list(cache.iterdir())) <= 3
