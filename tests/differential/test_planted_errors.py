"""Generated programs notice a mistake in each pass. This is part of the long mode."""

import copy
import os

import pytest

from corepl import CoreplError, pipeline
from corepl.backend import statements
from corepl.backend.lanes import functions as lanes
from corepl.core.builder import rewrite
from corepl.core.check import MalformedCore
from corepl.core.ir import Builtin, Const, Stmt, type_of, walk
from corepl.core.primitives import DRAW, FAULT
from corepl.core.types import INT
from corepl.passes import cells, checkpoints, distributions, hoisting, models
from corepl.passes import suspension as suspending
from corepl.specialise import evaluator
from corepl.specialise.folding import Folding

from comparison import CHECKS
from oracle import programs
from oracle.evaluator import Unsuitable
from variants import Variant

MOST_PROGRAMS = 150
FILTER = Variant("smc-bpf", resample="likelihood")
CHAIN = Variant("mcmc-lightweight")


def replacing(owner, name, value):
    return lambda patch: patch.setattr(owner, name, value)


def wrapping(owner, name, wrapper):
    def plant(patch):
        original = getattr(owner, name)
        patch.setattr(owner, name, lambda *args: wrapper(original, *args))

    return plant


def in_library(folder, change, only=None):
    """Changes the statements of the library code that a pass puts in."""

    def start(original, self, program, *rest):
        def library(name):
            block = sound(name)
            if name.file.startswith(folder) and only in (None, name.name):
                block = copy.deepcopy(block)
                for stmt in walk(block):
                    change(stmt)
            return block

        sound = getattr(program.library, "sound", program.library)
        library.sound, program.library = sound, library
        original(self, program, *rest)

    return wrapping(evaluator._Evaluator, "__init__", start)


def miscount(stmt):
    stmt.args = [Const(1.5) if repr(getattr(a, "value", 0)) == "1.0" else a for a in stmt.args]


def add_for_subtract(stmt):
    stmt.args = [Builtin("addf") if getattr(a, "name", "") == "subf" else a for a in stmt.args]


def remove_weights_too(original, program):
    rewrite(program, lambda stmt: [] if stmt.op == "weight" else None)
    return original(program)


def weigh_for_pause(op, results, args, *rest):
    return Stmt("weight", results, [Const(-1.0)], *rest)


def forget_captured_ints(original, program, prepare):
    for stmt in models.launches(program):
        stmt.args = [Const(0) if type_of(arg).kind == INT else arg for arg in stmt.args]
    original(program, prepare)


def swap_operands(original, compilation):
    """Damages what a pass has turned into records or functions."""
    before = {stmt: stmt.op for body in compilation.program.bodies() for stmt in walk(body)}
    changed = original(compilation)
    for stmt, op in before.items():
        if op == "sequence" and stmt.op == "record":
            stmt.args.reverse()
        elif op == "itemAt" and stmt.op == "apply":
            stmt.args[1] = Const(0)
    return changed


def forget_writes(original, self, block, *rest):
    block.stmts = [s for s in block.stmts if s.op != "modref" or s.args[0] not in self.promoted]
    original(self, block, *rest)


def lose_writes(original, compilation):
    changed = original(compilation)
    for stmt in (stmt for body in compilation.program.bodies() for stmt in walk(body)):
        if stmt.args and getattr(stmt.args[0], "name", "") == "overwritten":
            stmt.args[2] = Const(-1)
    return changed


def weigh_again(stmt):
    return Stmt(stmt.op, [], list(stmt.args), stmt.attr, (), stmt.span)


def subtract_for_add(original, out, op, *rest):
    return original(out, {"addi": "subi", "addf": "subf"}.get(op, op), *rest)


def never_reverse(original, compilation):
    changed = original(compilation)
    for stmt in (stmt for body in compilation.program.bodies() for stmt in walk(body)):
        if stmt.args and getattr(stmt.args[0], "name", "") == "pathItems":
            stmt.args[1] = Const(not stmt.args[1].value)
    return changed


PLANTS = {
    "specialiser": (
        replacing(Folding, "_cons", lambda self, item, rest: self._snoc(rest, item)),
        "deterministic",
        Variant(),
    ),
    "cells": (wrapping(cells._Cells, "rewrite", forget_writes), "deterministic", Variant()),
    "checkpoints": (replacing(checkpoints, "checkpoint_after", weigh_again), "finite", FILTER),
    "no checkpoints": (
        wrapping(checkpoints, "drop_resamples", remove_weights_too),
        "finite",
        Variant(),
    ),
    "pauses": (replacing(checkpoints, "Stmt", weigh_for_pause), "finite", Variant()),
    "static delay": (in_library("internal/delay", miscount), "continuous", Variant(delay="static")),
    "dynamic delay": (
        in_library("internal/delay", miscount),
        "continuous",
        Variant(delay="dynamic"),
    ),
    "pruning": (in_library("internal/prune", miscount), "pruned", Variant(prune="marked")),
    "kernels": (
        in_library("internal/inference", add_for_subtract, only="assumeWithKernel"),
        "finite",
        CHAIN,
    ),
    "tracing": (in_library("internal/choices", add_for_subtract), "continuous", CHAIN),
    "parameters": (
        in_library("internal/choices", add_for_subtract),
        "continuous",
        Variant("smc-nested"),
    ),
    "dead runs": (
        wrapping(models, "keep_dead_runs", remove_weights_too),
        "finite",
        Variant(infer="patient"),
    ),
    "models of infer": (
        wrapping(models, "attach_models", forget_captured_ints),
        "deterministic",
        Variant(infer="importance"),
    ),
    "paths": (wrapping(pipeline, "share_paths", never_reverse), "deterministic", FILTER),
    "hoisting": (replacing(hoisting, "FAULT", FAULT | DRAW), "finite", Variant()),
    "distributions": (
        replacing(distributions, "_CANCELLED", Builtin("weight")),
        "pruned",
        Variant(),
    ),
    "in place": (wrapping(pipeline, "update_in_place", lose_writes), "deterministic", Variant()),
    "short sequences": (
        wrapping(pipeline, "flatten_short_sequences", swap_operands),
        "deterministic",
        Variant(),
    ),
    "fusion": (wrapping(pipeline, "fuse_loops", swap_operands), "deterministic", Variant()),
    "data loops": (in_library("internal/data_loops", miscount), "finite", Variant()),
    "suspension": (replacing(suspending, "Const", lambda n: Const(n + 1)), "finite", FILTER),
    "backend": (wrapping(statements, "arithmetic", subtract_for_add), "finite", Variant()),
    "lanes": (wrapping(lanes, "wide_arithmetic", subtract_for_add), "finite", Variant(lanes=True)),
}


def is_caught(kind, seed, way):
    """By a wrong answer, not by an error."""
    try:
        CHECKS[kind](programs.example(kind, seed), way)
    except (Unsuitable, MalformedCore, CoreplError):
        return False
    except AssertionError:
        return True
    return False


@pytest.mark.skipif("COREPL_LONG_TESTS" not in os.environ, reason="only in the long mode")
@pytest.mark.parametrize("name", PLANTS)
def test_a_planted_error_is_caught(name, monkeypatch):
    plant, kind, way = PLANTS[name]
    # The driver is cached, and must be compiled before anything is damaged.
    assert not is_caught("deterministic", 0, way)
    with monkeypatch.context() as patch:
        plant(patch)
        seed = next(seed for seed in range(MOST_PROGRAMS) if is_caught(kind, seed, way))
    assert not is_caught(kind, seed, way)
    print(f"{name}: caught by program {seed + 1}")
