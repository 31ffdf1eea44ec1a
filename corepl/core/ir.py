"""Core: blocks of statements in A-normal form. Each variable is bound once.

The front end and the rewriting passes write *open* Core, which is untyped and may use lambdas and
the library. The specialiser turns that into *closed* Core, which is typed and first-order.

Statements of both, as `op attr (args) {blocks}`; each binds one result unless it says otherwise:

    record labels (values)      project label (record)      sequence (items)
    construct C (payload)       is C (value)                payload C (value)
    if (condition) {then} {else}                            binds what its blocks give
    fail (message)              stops the run; its result has any type
    external External           the data bound to a declared name
    begin                       no result; what precedes it runs once, not once per particle
    assume Family (parameters)  and likewise the other ops of `DISTRIBUTION_OPS`, where
                                `observe`, `cancel` and `logObserve` take the value last
    for (count, initial...) {index, carried... -> carried...}       binds the carried values
    create (count) {index -> item}
    call Function (arguments)               binds what the function gives
    once Function                           its value, computed before any particle starts
    addressOf Function      particleCode Function (state)       see `internal/raw.mc`
    launch Model (captured)                 starts a run for `infer`; see `specialise/inference.py`
    weighed {->}                            the log-weight that the block would have added
    setGlobal Slot (value)      getGlobal Slot
    setStore Slot (ref)         getStore Slot       the running particle's; see `passes/stores.py`
    a primitive of `core/primitives.py`, by its name

In closed Core, `observe`, `cancel` and primitives that give the unit bind nothing, and `fail` is
the last statement of its block and binds what the block gives.

Statements of open Core only:

    lambda name {parameters -> result}      curried over its parameters
    letrec {...} {...}                      binds one function per block
    apply (function, arguments...)          any number of arguments
    copy (values)                           binds them
    update labels (record, values...)
    distribution Family (parameters)        a first-class distribution

In open Core a construct on a first-class distribution is `apply (Builtin("assume"), d)`, or
`apply (Builtin("observe"), x, d)`, and so on for each of `DISTRIBUTION_OPS`.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from corepl.core.types import Type
from corepl.errors import Span

DRAWS = frozenset({"assume", "prune", "delay"})
DISTRIBUTION_OPS = DRAWS | {"observe", "cancel", "logObserve", "expectation"}


class Var:
    """A variable. `name` is the user's name for it, if it has one. `type` is set in closed Core."""

    __slots__ = ("name", "type")
    type: Type

    def __init__(self, name: str = "", type: Type | None = None) -> None:
        self.name = name
        if type is not None:
            self.type = type


class Char(str):
    """One code point."""

    __slots__ = ()


class Const:
    """A constant: an int, float, bool or `Char`; a `str` for a string; `()` for the unit.

    In closed Core it may also hold a constant aggregate of `core/values.py`.
    """

    __slots__ = ("type", "value")
    type: Type

    def __init__(self, value: Any, type: Type | None = None) -> None:
        self.value = value
        if type is not None:
            self.type = type


@dataclass(frozen=True, slots=True)
class Builtin:
    """A primitive, or one of `DISTRIBUTION_OPS`, as a curried function."""

    name: str


@dataclass(frozen=True, slots=True)
class Global:
    """A top-level definition of the library; `file` is its path below `stdlib/`."""

    file: str
    name: str


Atom = Var | Const | Builtin | Global


@dataclass(slots=True, eq=False)
class Block:
    params: list[Var]
    stmts: "list[Stmt]"
    results: list[Atom]


@dataclass(slots=True, eq=False)
class Stmt:
    """A statement.

    `span` is None in the library, whose faults are blamed on the user's line that called it.
    """

    op: str
    results: list[Var]
    args: list[Atom]
    attr: Any = None
    blocks: Sequence[Block] = ()
    span: Span | None = None


@dataclass(eq=False)
class Function:
    """A function that captures nothing. One that is `apart` is never inlined."""

    name: str
    body: Block
    apart: bool = False


@dataclass(eq=False)
class Slot:
    """Holds a value that is computed once and read by every particle."""

    name: str


@dataclass(eq=False)
class External:
    name: str
    type: Type
    span: Span | None


@dataclass(eq=False)
class Program:
    """A whole program.

    `library` gives the block that computes a global; it has no parameters and one result.
    """

    main: Block
    library: Callable[[Global], Block]
    externals: list[External] = field(default_factory=list)

    def functions(self) -> list[Function]:
        """The functions that `main` can reach."""
        found: dict[Function, None] = {}
        pending = [self.main]
        while pending:
            for stmt in pending.pop().stmts:
                if stmt.blocks:
                    pending += stmt.blocks
                elif isinstance(stmt.attr, Function) and stmt.attr not in found:
                    found[stmt.attr] = None
                    pending.append(stmt.attr.body)
        return list(found)

    def bodies(self) -> list[Block]:
        return [self.main, *(function.body for function in self.functions())]


def type_of(atom: Atom) -> Type:
    """The type of an operand in closed Core."""
    return atom.type  # type: ignore[union-attr]


def walk(block: Block) -> Iterator[Stmt]:
    """Every statement in source order, nested ones included."""
    stack = [iter(block.stmts)]
    while stack:
        for stmt in stack[-1]:
            yield stmt
            if stmt.blocks:
                for inner in reversed(stmt.blocks):
                    stack.append(iter(inner.stmts))
                break
        else:
            stack.pop()
