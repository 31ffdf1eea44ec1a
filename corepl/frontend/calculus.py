"""Writes `diff` and `solveode` as functions of the library."""

from corepl.checker import types
from corepl.checker.constructs import SOLVERS
from corepl.checker.display import show
from corepl.core.builder import Builder
from corepl.core.ir import Atom, Builtin, Global, Program, Var
from corepl.core.pretty.header import atoms
from corepl.errors import CompileError, Span
from corepl.frontend.emitter import Emitter

_TANGENTS, _FIXED_STEPS = "internal/tangents.mc", "internal/ode/fixed_steps.mc"
_WEIGHING = frozenset(map(Builtin, ("observe", "weight", "cancel")))


def _library_code(emit: Emitter) -> Builder:
    code = Builder(None)
    code.stmts = emit.stmts
    return code


def solver(emit: Emitter, method: str, given: dict[str, Atom]) -> Atom:
    """The function that `solveode` is, once it has a method with these fields."""
    code, labels = _library_code(emit), tuple(SOLVERS[method])
    fields = [given.get(label) or Global(_FIXED_STEPS, f"{label}ByDefault") for label in labels]
    settings = code.op("record", *fields, attr=labels)
    return code.apply(Global(_FIXED_STEPS, f"solveBy{method}"), settings)


def derivative(emit: Emitter, function: types.Type, span: Span) -> Atom:
    """The function that `diff` is, for a first argument of this type."""
    point, value = function.find().parts.values()
    for type_, role in ((point, "argument"), (value, "result")):
        if other := _not_real(type_):
            is_open = other.head in (types.VARIABLE, types.RIGID)
            found = "a type that is not fixed; annotate it" if is_open else show(other)
            message = f"the {role} of a function under `diff` must be made of Floats, sequences"
            raise CompileError(f"{message} and records; found {found}", span)
    code = _library_code(emit)
    perturb = _on_floats(code, point, Builtin("perturb"), Global(_TANGENTS, "perturbItems"), 2)
    tangents = _on_floats(code, value, Builtin("tangentOf"), Global("builtin.mc", "map"), 1)
    return code.apply(Global(_TANGENTS, "derivativeAlong"), perturb, tangents)


def _not_real(type_: types.Type) -> types.Type | None:
    """A part of the type that is not a Float, a sequence or a record."""
    type_ = type_.find()
    if type_.head not in (types.FLOAT.head, types.SEQUENCE, types.RECORD):
        return type_
    return next(filter(None, map(_not_real, type_.parts.values())), None)


def _on_floats(code: Builder, type_: types.Type, each: Atom, on_items: Atom, arity: int) -> Atom:
    """Extends `each`, a function of Floats, to values of the type. `on_items` does a sequence."""
    type_ = type_.find()
    parts = {key: _on_floats(code, t, each, on_items, arity) for key, t in type_.parts.items()}
    if type_.head == types.SEQUENCE:
        return code.apply(on_items, *parts.values())
    if type_.head != types.RECORD:
        return each
    records = [Var() for _ in range(arity)]

    def by_fields(inner: Builder) -> Atom:
        fields = [
            inner.apply(part, *(inner.op("project", record, attr=label) for record in records))
            for label, part in parts.items()
        ]
        return inner.op("record", *fields, attr=tuple(parts))

    return code.function(records, by_fields)


def mentions_weights(program: Program) -> bool:
    """Whether open Core, or library code that it names, has an `observe` or a `weight`."""
    blocks, seen = [program.main], set()
    for block in blocks:
        for atom in atoms(block):
            if atom in _WEIGHING:
                return True
            if isinstance(atom, Global) and atom not in seen:
                seen.add(atom)
                blocks.append(program.library(atom))
    return False
