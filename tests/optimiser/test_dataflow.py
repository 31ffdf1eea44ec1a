"""The table of how values flow through each op."""

import pytest

from corepl import frontend
from corepl.core import dataflow
from corepl.core.dataflow import ROUTES
from corepl.core.ir import DISTRIBUTION_OPS, walk
from corepl.core.primitives import OTHER_EFFECTS, PRIMITIVES
from corepl.errors import Source
from corepl.passes.variation import Variation
from corepl.specialise import evaluator, specialise

ONLY_OPEN = {"lambda", "letrec", "apply", "distribution", "infer"}
MOVED = (dataflow.STORED, dataflow.WRITTEN)


def test_every_op_and_primitive_has_a_row():
    evaluated = {name[3:] for name in dir(evaluator._Evaluator) if name.startswith("op_")}
    ops = {*PRIMITIVES, *OTHER_EFFECTS, *DISTRIBUTION_OPS, *evaluated, "addressOf", "particleCode"}
    assert ops - ONLY_OPEN == set(ROUTES)


@pytest.mark.parametrize("op", sorted(dataflow.MOVING & PRIMITIVES.keys() - {"opaque"}))
def test_a_row_agrees_with_its_primitives_type(op):
    (params, result, *_), route = PRIMITIVES[op], ROUTES[op]
    assert [use in MOVED for use in route.operands] == [letter == "a" for letter in params]
    assert (route.results == dataflow.LOADED) == (result == "a")
    assert (route.results == dataflow.NOWHERE) == (result == "")
    assert (route.results == dataflow.BUILT) == (result in ("s", "r", "b"))
    for use, letter in zip(route.operands, params, strict=True):
        assert (use == dataflow.SHARED) == (letter == result == "s")
        assert (use == dataflow.COPIED) == ({letter, result} == {"s", "b"})


@pytest.mark.parametrize(
    ("expression", "varies"),
    [
        ("get (snoc xs x) n", True),
        ("int2float (length (snoc xs x))", False),
        ("(get (create n (lam i. {a = x, b = int2float i})) 1).a", True),
        ("(get (create n (lam i. {a = x, b = int2float i})) 1).b", False),
        ("foldl addf x xs", True),
        ("foldl addf 0.0 xs", False),
        ("if x > 0.0 then get xs 0 else get xs 1", True),
        ("let r = ref 0.0 in (if x > 0.0 then modref r 1.0 else ()); deref r", True),
        ("recursive let f = lam k. if k == 0 then x else 1.0 + f (k - 1) in f n", True),
    ],
)
def test_a_draw_reaches_what_it_moves_to_and_nothing_else(expression, varies):
    text = f"""external xs : [Float] external n : Int
        mexpr let x = assume (Gaussian 0.0 1.0) in {expression}"""
    program = specialise(frontend.load(Source("flow.mc", text)).program)
    assert any(stmt.op == "assume" for stmt in walk(program.main))
    assert Variation(program).varies(program.main.results[0]) == varies
