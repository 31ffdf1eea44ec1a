"""The Python interface: threads, memory, and the manual's example."""

import gc
import re
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import corepl

import one_pass

WALK = """external ys : [Float]
mexpr foldl (lam path. lam y.
  let x = assume (Uniform (last path - 1.0) (last path + 1.0)) in
  observe y (Gaussian x 1.0); resample; snoc path x) [0.0] ys"""
DATA = {"ys": [0.5, 1.0, 0.0, -0.5]}


@pytest.fixture(scope="module")
def walk():
    return one_pass.compile_source(WALK)


def assert_same(first, second):
    assert first.log_z == second.log_z
    assert np.array_equal(first.samples, second.samples)
    assert np.array_equal(first.log_weights, second.log_weights)


def test_threads_do_not_change_an_answer(walk):
    alone = walk.run(500, seed=1, runs=5, threads=1, data=DATA)
    with ThreadPoolExecutor(3) as pool:
        for result in pool.map(
            lambda n: walk.run(500, seed=1, runs=5, threads=n, data=DATA), [1, 2, 7]
        ):
            assert_same(result, alone)
    assert np.array_equal(walk.run(500, seed=1, data=DATA).samples, alone.samples[:500])
    assert alone.checkpoints()["log_z_increment"].sum() == pytest.approx(alone.runs[0].log_z)


def test_a_result_is_freed_at_once_and_its_samples_outlive_it(walk):
    gc.disable()
    try:
        result = walk.run(100, seed=1, data=DATA)
        samples, kept = result.samples, result.samples.copy()
        repr(result)
        freed = weakref.ref(result.runs[0])
        del result
        assert freed() is None
    finally:
        gc.enable()
    walk.run(100, seed=2, data=DATA)
    assert np.array_equal(samples, kept)


def test_samples_may_point_into_the_data():
    result = one_pass.compile_source("external ys : [Float] mexpr tail ys").run(2, data=DATA)
    litter = [np.ones(10) for _ in range(1000)]
    assert result.samples.tolist() == [DATA["ys"][1:]] * 2
    del litter


def test_wrong_arguments(walk):
    assert walk.externals == {"ys": "[Float]"}
    with pytest.raises(ValueError, match="delay must be one of"):
        corepl.compile_source(WALK, delay="fast")
    with pytest.raises(ValueError, match="particles must be from 1"):
        walk.run(0, data=DATA)
    with pytest.raises(TypeError):
        walk.run(1.5, data=DATA)
    with pytest.raises(corepl.DataError, match="no data for 'ys"):
        walk.run()


def test_the_manuals_example(examples, capsys):
    page, names = (examples / "../docs/python.md").read_text(), {}
    first, settling = re.findall(r"```python\n(.*?)```", page, re.S)
    exec(first, names)
    assert float(capsys.readouterr().out.split()[-1]) == pytest.approx(2.3 / 3.01, abs=0.06)
    exec(settling, names)
    assert capsys.readouterr().out.startswith("True ")


def test_an_error_shows_a_safe_and_short_stretch_of_its_line():
    def excerpt(before):
        with pytest.raises(corepl.CompileError) as caught:
            corepl.compile_source(f"mexpr {before}absent -- \a{'x' * 5000}", path="a\ab.mc")
        assert caught.value.place.column == len(before) + 7
        heading, line, underline = str(caught.value).expandtabs().splitlines()
        assert heading.startswith(r"a\x07b.mc:1:")
        assert line.isprintable() and len(line) < 300
        return line[underline.index("^") : len(underline)]

    assert excerpt("\t\t") == excerpt("/- long -/ " * 1000) == "absent"
