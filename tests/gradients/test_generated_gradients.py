"""Gradients of generated programs agree with finite differences, however they are compiled.

COREPL_LONG_TESTS and COREPL_FIRST_TEST work as in `tests/differential/test_generated.py`.
"""

import os
import random
from collections.abc import Mapping
from typing import Any

import pytest

from corepl import options
from corepl.errors import ModelFault
from corepl.runtime.tables import Table

from differences import Subject, point_of, subject
from oracle import plates, programs
from oracle.evaluator import Unsuitable
from oracle.models import ContinuousGenerator, PrunedGenerator
from oracle.terms import DATA, Term, call, let, source, subterms, term
from oracle.typed import FLOAT

LONG = int(os.environ.get("COREPL_LONG_TESTS", "0"))
FIRST = int(os.environ.get("COREPL_FIRST_TEST", "0"))
PARAMETERS = "p0", "p1", "p2"
# Faults of the plain run that show a program to be of no use.
UNSUITABLE = {
    "the probability must be between 0 and 1": "varying a probability has taken it above 1",
    "index -1 is outside a sequence of length 2": "every run dies before a fault that is hoisted",
}


def numbers(quick: int) -> range:
    return range(FIRST, FIRST + (LONG or quick))


def with_parameters(tree: Term, chooser: random.Random) -> Term:
    """The program with many of its Floats made to vary a little, about the values that they had."""
    if tree.op == "literal" and type(tree.attr) is float and chooser.random() < 0.5:
        varied: Term = call("mulf", tree, call("exp", chooser.choice(PARAMETERS)))
        return varied
    # A covariance must stay symmetric.
    if tree.op == "apply" and tree.args[0].attr == "MultivariateGaussian":
        return tree
    return tree._replace(args=tuple(with_parameters(arg, chooser) for arg in tree.args))


def weighing_floats(kind: type) -> type:
    class Generator(kind):  # type: ignore[misc]
        """Weighs by its Floats, and has no `infer`, which has no gradient."""

        def __init__(self, chooser: random.Random) -> None:
            super().__init__(chooser)
            self.infers = False

        def evidence(self, scope: Any, size: int) -> list[Any]:
            def by_a_float() -> Any:
                return call("weight", call("sin", call("atan", self.term(FLOAT, scope, size + 2))))

            return [*super().evidence(scope, size), (30, by_a_float)]

    return Generator


GENERATORS = {
    "continuous": weighing_floats(ContinuousGenerator),
    "pruned": weighing_floats(PrunedGenerator),
}


def generated(kind: str, chooser: random.Random) -> str:
    """The text of a program that weighs. Its parameters lie between -0.05 and 0.05."""
    while True:
        try:
            tree = GENERATORS[kind](chooser).program()
        except (Unsuitable, RecursionError):
            continue
        weights = sum(inner.attr in ("observe", "weight") for inner in subterms(tree))
        tree = let("_", call("weight", "p0"), with_parameters(tree, chooser))
        for name in PARAMETERS:
            tree = let(name, call("assume", call("Uniform", term(-0.05), 0.05)), tree)
        text = source(programs.complete(tree))
        if weights > 1 and len(text) < programs.LONGEST_TEXT:
            return f'include "math.mc"\n{text}'


def living_traces(model: Subject) -> list[Table]:
    try:
        traces = model.living_traces(3)
    except ModelFault as fault:
        for message, reason in UNSUITABLE.items():
            if message in str(fault):
                pytest.skip(reason)
        raise
    return traces or pytest.skip("no run lives")


def check(text: str, data: Mapping[str, object], **chosen: str) -> None:
    try:
        with subject(text, data, **chosen) as model:
            traces = living_traces(model)
            compared = sum(model.check(trace, is_smooth=False) for trace in traces)
            # Now the Floats have the round values with which they were written.
            point = point_of(traces[0]).copy()
            point[: len(PARAMETERS)] = 0.0
            if model.lives(traces[0], point):
                model.check(traces[0], point, is_smooth=False)
    except Exception as failure:
        failure.add_note(f"{chosen}\n{text}")
        raise
    if not compared:
        pytest.skip("every slope has a kink nearby")


@pytest.mark.parametrize("kind", GENERATORS)
@pytest.mark.parametrize("number", numbers(2))
def test_a_generated_program(number: int, kind: str) -> None:
    chooser = random.Random(f"gradient {kind} {number}")
    text, data = generated(kind, chooser), {name: value for name, (_, value) in DATA.items()}
    check(text, data, delay=options.DELAYS[number % 4], prune=chooser.choice(options.PRUNINGS))


@pytest.mark.parametrize("number", numbers(0))
def test_a_generated_plate(number: int) -> None:
    example = plates.example(number)
    drawn = "".join(f"let {name} = assume (Uniform -0.05 0.05) in\n" for name in PARAMETERS)
    text = example.text.replace(
        f"let prior = {plates.PRIOR} in", f"{drawn}let prior = [0.5 + p0, 0.3 - p0, 0.2] in"
    ).replace("exp (negf time)", "exp (negf time * (1.0 + p1) - p2 * time * time)")
    assert "p0" in text and "p2 *" in text
    check(text, example.data)
