"""The passes that split gradient loops and take out their branches fire, and change no result.

With COREPL_LONG_TESTS set, every snippet of `long_loops.py` is tried.
"""

import math
import os
from collections.abc import Callable
from typing import TypeVar

import numpy as np
import pytest
from long_loops import SNIPPETS, SUMMED_OUT, data, program

import corepl
from corepl import frontend, pipeline
from corepl.backend.weighing import gathers_under_branches
from corepl.core.graph import is_guard, reached_from
from corepl.core.ir import Program, Stmt, walk
from corepl.errors import ModelFault, Source
from corepl.gradients.activity import gradient_run
from corepl.gradients.simple import is_simple_block
from corepl.options import CompileOptions
from corepl.passes import manager
from corepl.passes.coordinates import lower_bounds

import differences
from differences import compiled, point_of, subject, with_data

T = TypeVar("T")
IS_LONG = "COREPL_LONG_TESTS" in os.environ
LENGTHS = 0, 1, 17, 128, 129, 300
QUICK = [
    *("costly at both ends", "swapped", "Int and Bool", "renewal", "ragged rows", "groups"),
    *("recurrence in each row", "short against a vast bound"),
    *("refs written under a branch", "refs read under a branch", "draws under branches"),
    *("map of draws", "bounded draws", "NegativeBinomial of huge", "Poisson of large"),
    *("read that a branch guards", "infinite slope on the other side", "guards"),
]


@pytest.mark.parametrize("name", SNIPPETS if IS_LONG else QUICK)
def test_a_loop_of_any_length(name: str, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(differences, "MOST_COORDINATES", 200 if IS_LONG else 20)
    model = compiled(program([SNIPPETS[name]]), delay="auto" if name in SUMMED_OUT else "none")
    for length in LENGTHS:
        with with_data(model, data(length)) as given:
            (trace,) = given.living_traces(1, tries=4)
            given.check(trace)


# Whether the passes fire.


def after_each_pass(text: str, measure: Callable[[Program], T]) -> dict[str, T]:
    """What `measure` says of the program as each pass leaves it."""
    found: dict[str, T] = {}

    def note(name: str, program: Program, _: str) -> str:
        found[name] = measure(program)
        return ""

    loaded = frontend.load(Source("model.mc", text))
    options = CompileOptions("mcmc-nuts", delay="none")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(manager, "_dump", note)
        frontend.deep_call(lambda: pipeline.run_all(pipeline.of_whole_file(loaded, options)))
    return found


def weighing_loops(program: Program | None) -> list[Stmt]:
    """The innermost loops that weigh and take a logarithm."""
    stmts = reached_from(program.main.stmts, program) if program else ()
    ops = {loop: {s.op for s in walk(loop.blocks[0])} for loop in stmts if loop.op == "for"}
    return [loop for loop, own in ops.items() if {"weight", "log"} <= own and "for" not in own]


def has_loop_apart(program: Program) -> bool:
    loops = weighing_loops(gradient_run(program))
    return any(not loop.results and is_simple_block(loop.blocks[0]) for loop in loops)


def has_loop_without_calls(program: Program) -> bool:
    loops = weighing_loops(gradient_run(program))
    return any(all(stmt.op != "call" for stmt in walk(loop.blocks[0])) for loop in loops)


def has_loop_without_branches(program: Program) -> bool:
    """Whether in some differentiated loop no logarithm is left on one side of a branch."""
    return any(
        all(
            inner.op != "log"
            for stmt in loop.blocks[0].stmts
            for side in (() if is_guard(stmt) else stmt.blocks)
            for inner in walk(side)
        )
        for loop in weighing_loops(program)
        if any(stmt.op in ("writeTape", "addAnyOrder") for stmt in loop.blocks[0].stmts)
    )


@pytest.mark.parametrize("name", ["renewal", "ragged rows", "random walk", "map of draws", "Beta"])
def test_a_costly_density_gets_a_loop_that_can_vectorise(name: str) -> None:
    def stages(program: Program) -> tuple[bool, bool]:
        return has_loop_apart(program), has_loop_without_calls(program)

    found = after_each_pass(program([SNIPPETS[name]]), stages)
    assert not found["assign_slots"][0]
    assert found["split_loops"][0]
    assert found["speculate_in_loops"] == (True, True)


def test_the_branches_of_a_density_become_selections() -> None:
    found = after_each_pass(program([SNIPPETS["recurrence"]]), has_loop_without_branches)
    assert (found["reverse_gradient_run"], found["select_in_loops"]) == (False, True)


def test_the_table_of_factorials_is_read_ahead_of_its_branch() -> None:
    def has_gather(program: Program) -> bool:
        return any(gathers_under_branches(loop.blocks[0]) for loop in weighing_loops(program))

    assert after_each_pass(program([SNIPPETS["renewal"]]), has_gather)["select_in_loops"]


@pytest.mark.parametrize(
    ("condition", "bounds"),
    [
        ("if z < 0.5 then weight (negf inf) else ()", [0.5]),
        ("if 0.5 >= z then weight (negf inf) else ()", [0.5]),
        ("weight (if z > -1.0 then 0.0 else negf inf)", [-1.0]),
        ("if 0.5 < z then () else weight (negf inf)", [0.5]),
        ("if z > 9.0 then weight (negf inf) else ()", []),
        ("if 9.0 < z then weight (negf inf) else ()", []),
        ("if z < 0.5 then weight -3.0 else ()", []),
        ("if z < 0.5 then (if a > 0.0 then weight (negf inf) else ()) else ()", []),
    ],
)
def test_only_a_sure_lower_bound_is_found(condition: str, bounds: list[float]) -> None:
    text = program([f"let z = assume (Gaussian a 1.0) in {condition}"])
    found = after_each_pass(text, lambda p: [bound.value for bound in lower_bounds(p).values()])
    assert found["start"] == bounds


# Memory.


def test_short_loops_take_no_chunk_of_the_tape(small_heap: Callable[[int], None]) -> None:
    small_heap(64)
    text = program(
        [
            """weight (foldl (foldl (lam s. lam x. observe 1 (Poisson (exp s)); 0.5 * s + a * x))
               b rows)"""
        ]
    )
    with subject(text, data(20_000), delay="none") as model:
        (trace,) = model.living_traces(1, tries=2)
        assert model.check(trace) == len(point_of(trace)) == 2


@pytest.mark.parametrize("index", ["i + lag", "i - lag", "i * (lag + 1)"])
def test_an_index_far_outside_only_kills_the_gradient_run(index: str) -> None:
    text = f"""external xs : [Float]
        mexpr
        let a = assume (Gaussian 0.0 1.0) in
        let path = map (lam x. a * x) xs in
        let lag = floorfi (absf a / 10.0) in
        iteri (lam i. lam x. observe x (Gaussian (get path ({index})) 1.0)) xs"""
    with subject(text, data(17), delay="none") as model:
        (trace,) = model.living_traces(1, tries=2)
        points = [point_of(trace), [10.0], [1e13]]
        near, *outside = model.differentiated(trace, points, 1.0, False)[2]
        assert math.isfinite(near) and outside == [-math.inf] * 2


@pytest.mark.parametrize("method", ["is-lw", "mcmc-nuts"])
def test_a_pattern_is_checked_before_its_items_are_read(method: str) -> None:
    text = """external rows : [[[Float]]]
        external flags : [Bool]
        mexpr
        let a = assume (Gaussian 0.0 1.0) in
        iteri (lam i. lam row.
          match (row, get flags i) with ([xs], true) in observe (get xs 0) (Gaussian a 1.0)) rows;
        a"""
    model = corepl.compile_source(text, method=method, delay="none")
    with pytest.raises(ModelFault, match="the pattern does not match"):
        model.run(data={"rows": [[[1.0]], []], "flags": [True, True]}, seed=1)


# Weights that a chain skips.


def test_results_that_use_weights_are_right_though_the_chain_skips_them() -> None:
    text = """include "internal/machine.mc"
        external xs : [Float]
        mexpr
        let mean = assume (Gaussian 0.0 1.0) in
        let observeAll = lam. iter (lam x. observe x (Gaussian mean 1.0)) xs in
        observeAll ();
        {mean = mean, fit = weighed observeAll}"""
    xs = np.linspace(-1.0, 2.0, 30)
    model = corepl.compile_source(text, method="mcmc-nuts", delay="none")
    result = model.run(data={"xs": xs}, seed=1)
    means, fits = result.samples["mean"], result.samples["fit"]
    exact = -0.5 * ((xs - means[:, None]) ** 2 + math.log(2 * math.pi)).sum(axis=1)
    np.testing.assert_allclose(fits, exact, rtol=1e-10)
    assert means.mean() == pytest.approx(xs.sum() / 31, abs=4 / math.sqrt(31 * result.ess))
