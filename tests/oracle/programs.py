"""Numbered programs that the evaluator accepts, and a way to make them small."""

import random

from oracle import evaluator
from oracle.evaluator import Unsuitable
from oracle.generator import Generator
from oracle.models import ContinuousGenerator, FiniteGenerator, PrunedGenerator
from oracle.terms import Term, let, pair, recursive, show, subterms
from oracle.typed import HELPERS, UNIT, plain

GENERATORS = {
    "deterministic": Generator,
    "finite": FiniteGenerator,
    "pruned": PrunedGenerator,
    "continuous": ContinuousGenerator,
}
LONGEST_TEXT = 6_000


def complete(program):
    """With the helpers that it uses."""
    used = {tree.attr for tree in subterms(program) if tree.op == "name"}
    for name in sorted(used & HELPERS.keys()):
        is_recursive = any(tree.attr == name for tree in subterms(HELPERS[name]))
        program = (
            recursive({name: HELPERS[name]}, program)
            if is_recursive
            else let(name, HELPERS[name], program)
        )
    return program


def _is_interesting(kind, program):
    if len(show(program)) > LONGEST_TEXT:
        return False
    if kind == "continuous":
        weights = [path.weight for path in evaluator.rehearse(complete(program), 5)]
        return len(set(weights)) == len(weights) and max(weights) < 1e4 * min(weights)
    paths = evaluator.paths(complete(program))
    return kind == "deterministic" or len({path.weight for path in paths}) > 1


def _program(kind, seed):
    source = random.Random(f"{kind} {seed}")
    while True:
        try:
            made = GENERATORS[kind](source).program()
            if _is_interesting(kind, made):
                return made
        except (Unsuitable, RecursionError):
            continue


def example(kind, seed):
    """Several deterministic programs go into one, since compiling costs more than running."""
    if kind != "deterministic":
        return _program(kind, seed)
    return pair(*(_program(kind, 4 * seed + i)._replace(type=UNIT) for i in range(4)))


def _simpler(tree, states):
    """Each term that differs from this one by one simplification, the boldest first."""
    if tree.op == "let":
        yield tree.args[1]._replace(type=tree.type)
    if tree.type is not None:
        yield plain(tree.type, states)._replace(type=tree.type)
        yield from (inner for inner in subterms(tree) if inner.type == tree.type)
    for index, arg in enumerate(tree.args):
        for simpler in _simpler(arg, states):
            yield tree._replace(args=(*tree.args[:index], simpler, *tree.args[index + 1 :]))


def shrink(tree: Term, fails):
    """A smaller program of which `fails` holds. It must be false of those that do not compile."""
    skipped = 0
    while True:
        size = len(show(tree))
        candidates = (c for states in (2, 3) for c in _simpler(tree, states) if len(show(c)) < size)
        for position, candidate in enumerate(candidates):
            if position >= skipped and fails(candidate):
                tree, skipped = candidate, position
                break
        else:
            return tree
