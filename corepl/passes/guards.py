"""Tells the checks of Floats from those on which a later read of memory may rely."""

from collections.abc import Mapping

from corepl.core.graph import is_guard
from corepl.core.ir import Atom, Block, Const, Stmt, Var, walk

_FLOAT_TESTS = frozenset({"eqf", "neqf", "ltf", "leqf", "gtf", "geqf"})

Makers = Mapping[Atom, Stmt]


def makers_in(block: Block) -> dict[Atom, Stmt]:
    """The statement that binds each variable, at any depth."""
    return {var: stmt for stmt in walk(block) for var in stmt.results}


def guards_memory(stmt: Stmt, makers: Makers) -> bool:
    """Whether it is a check of more than Floats, such as that of a pattern for a sequence."""
    return is_guard(stmt) and not _tests_only_floats(stmt.args[0], makers)


def _tests_only_floats(test: Atom, makers: Makers) -> bool:
    if type(test) is not Var or (maker := makers.get(test)) is None:
        return type(test) is Const
    if maker.op != "if":
        return maker.op in _FLOAT_TESTS
    given = [side.results[maker.results.index(test)] for side in maker.blocks if side.results]
    return all(_tests_only_floats(atom, makers) for atom in given) and (
        _tests_only_floats(maker.args[0], makers) or _tests_sign(makers.get(maker.args[0]))
    )


def _tests_sign(test: Stmt | None) -> bool:
    """Whether it is `n >= 0`, as a family asks of its trials. That says nothing of a length."""
    if test is None or test.op != "geqi":
        return False
    return type(bound := test.args[1]) is Const and bound.value == 0
