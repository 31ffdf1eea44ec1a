"""Turns statements into the pure code that the library runs for each state."""

from collections.abc import Sequence

from corepl.core.builder import Builder
from corepl.core.families import FAMILIES, family_code
from corepl.core.graph import ends
from corepl.core.ir import Atom, Block, Const, Global, Stmt, Var, type_of, walk
from corepl.prune.dependence import WEIGHING, Dependence
from corepl.prune.library import call, to_int

_CANCELLING = Global("internal/constructs.mc", "cancelling")
_ROWS = {
    "Categorical": "categoricalRow",
    "Bernoulli": "bernoulliRow",
    "UniformDiscrete": "uniformRow",
}


def log_weight(code: Builder, stmts: Sequence[Stmt]) -> Atom:
    """What the statements would add to the weight. Nothing runs after it has become zero."""
    return call(code, "products", "logOfProduct", weight_product(code, stmts))


def is_probability(stmts: Sequence[Stmt]) -> bool:
    """Whether they weigh by one entry of a Categorical, and so need no logarithm."""
    return [(stmt.op, stmt.attr) for stmt in stmts if _weighs(stmt)] == [("observe", "Categorical")]


def probability(code: Builder, stmts: Sequence[Stmt]) -> Atom:
    """What such statements would multiply the weight by."""
    return code.op("project", weight_product(code, stmts), attr="factor")


def weight_product(code: Builder, stmts: Sequence[Stmt]) -> Atom:
    """The same, as the library's `Product`."""
    return _times_all(code, call(code, "products", "productOfLog", Const(0.0)), stmts)


def _weighs(stmt: Stmt) -> bool:
    return any(s.op in WEIGHING or s.op == "resample" for s in walk(Block([], [stmt], [])))


def _times_all(code: Builder, product: Atom, stmts: Sequence[Stmt]) -> Atom:
    for index, stmt in enumerate(stmts):
        if not _weighs(stmt):
            code.stmts.append(stmt)
        elif stmt.op != "resample":
            product, rest = _times(code, product, stmt), stmts[index + 1 :]
            return _unless_zero(code, product, rest) if rest else product
    return product


def _unless_zero(code: Builder, product: Atom, rest: Sequence[Stmt]) -> Atom:
    is_zero = call(code, "products", "isZero", product)
    return code.branch(is_zero, lambda _: product, lambda inner: _times_all(inner, product, rest))


def _times(code: Builder, product: Atom, stmt: Stmt) -> Atom:
    code.span = stmt.span
    if stmt.op == "if":
        then, otherwise = stmt.blocks
        return code.branch(
            stmt.args[0],
            lambda inner: _times_all(inner, product, then.stmts),
            lambda inner: _times_all(inner, product, otherwise.stmts),
        )
    if stmt.op == "for":
        body, total = stmt.blocks[0], Var()
        step = code.block([*body.params, total], lambda c: _unless_zero(c, total, body.stmts))
        return code.op("for", stmt.args[0], product, blocks=[step])
    *parameters, value = stmt.args
    if stmt.op == "weight":
        made_by = next((s for s in code.stmts if value in s.results), None)
        if made_by is not None and made_by.op == "log":
            return call(code, "products", "timesPlain", product, made_by.args[0])
        return call(code, "products", "timesExp", product, value)
    if (stmt.op, stmt.attr) == ("observe", "Bernoulli"):
        return call(code, "products", "timesBernoulli", product, *stmt.args)
    if stmt.attr in ("Categorical", "Bernoulli"):
        row, number = _row(code, stmt.attr, parameters), to_int(code, value, type_of(value))
        function = "timesMass" if stmt.op == "observe" else "overMass"
        return call(code, "products", function, product, row, number)
    density = code.op("logObserve", *stmt.args, attr=stmt.attr)
    added = density if stmt.op == "observe" else code.apply(_CANCELLING, density)
    return call(code, "products", "timesExp", product, added)


def _row(code: Builder, name: str, parameters: Sequence[Atom]) -> Atom:
    family = family_code(name)
    if name not in ("Categorical", "Bernoulli"):  # whose rows check themselves
        code.apply(code.op("project", family, attr="check"), *parameters)
    if name in _ROWS:
        return call(code, "rows", _ROWS[name], *parameters)
    log_mass = code.apply(code.op("project", family, attr="logDensity"), *parameters)
    if FAMILIES[name].value == "Bool":
        return call(code, "rows", "truthRow", log_mass)
    return call(code, "rows", "rangeRow", *FAMILIES[name].bounds_given(parameters), log_mass)


def law(code: Builder, stmt: Stmt, flow: Dependence) -> Atom:
    """The library's `Row` for a source."""
    code.span = stmt.span
    if stmt.op == "if":
        then, otherwise = stmt.blocks
        return code.branch(
            stmt.args[0],
            lambda inner: law_of_block(inner, then, flow),
            lambda inner: law_of_block(inner, otherwise, flow),
        )
    return _row(code, stmt.attr, stmt.args)


def law_of_block(code: Builder, block: Block, flow: Dependence) -> Atom:
    last = ends(block)
    if last is not None and not flow.is_pure(last):
        code.stmts += block.stmts[:-1]
        return law(code, last, flow)
    code.stmts += block.stmts
    return call(
        code, "rows", "certainRow", to_int(code, block.results[0], type_of(block.results[0]))
    )
