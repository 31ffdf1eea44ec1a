"""Prints blocks. An unnamed value used once, in its own block, is written where it is used."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from corepl.core.families import FAMILIES
from corepl.core.graph import components, ends
from corepl.core.ir import (
    DISTRIBUTION_OPS,
    Atom,
    Block,
    Builtin,
    Const,
    Function,
    Global,
    Program,
    Stmt,
    Var,
    walk,
)
from corepl.core.notation import INTRINSICS
from corepl.core.pretty import text
from corepl.core.pretty.header import Header, atoms
from corepl.core.pretty.text import ATOM, OPEN, WIDTH, Namer, Text, applied, grouped, infix
from corepl.core.primitives import FAULT, NAMED, PRIMITIVES
from corepl.core.types import RECORD, SCALARS, VARIANT
from corepl.core.values import Node, Value, constant_text

_OPERATORS = {stem + kind: operator for operator, stem in INTRINSICS.items() for kind in "if"} | {
    "addAnyOrder": "+",
    "mulAnyOrder": "*",
    "concat": "++",
    "eqc": "==",
    "happensToEqual": "==",
}
_CHECKED = {"itemAt": "get", "slice": "subsequence"}
_VALUE_OF = {"prune": "pruned", "delay": "delayed"}
_OWN_WORDS = frozenset(
    {*DISTRIBUTION_OPS, *_VALUE_OF.values(), *_CHECKED.values(), "assumeDrift", "infer", "weight"}
    | {"resample", "loop", "create", "error", "once", "weighed", "inf", "nan", "int2char"}
)
_PURE_OPS = frozenset(
    {"record", "project", "update", "sequence", "construct", "is", "payload", "lambda", "copy"}
    | {"distribution", "external", "once", "logObserve", "expectation"}
)
_LONGEST_INLINED = 64
_DEEPEST_MARGIN = 60


def pretty(program: Program) -> str:
    """The program as CorePPL text. This recurses as deeply as the program nests."""
    return _Printer(program).whole()


class _Held(NamedTuple):
    """A value that awaits its only use."""

    text: Text
    stmt: Stmt
    operands: list[Text]


class _Printer:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._header = header = Header(program)
        self._uses = Counter(a for body in header.bodies for a in atoms(body) if type(a) is Var)
        ops = {stmt.op for body in header.bodies for stmt in walk(body)} & PRIMITIVES.keys()
        data = {external.name for external in program.externals}
        visible = {*header.globals, *header.builtins, *ops, *_OWN_WORDS}
        self._namer = Namer("var", {*text.RESERVED, *visible, *data})
        self._aliases = {name: self._namer.fresh(name) for name in sorted(visible & data)}
        self._names: dict[Var | Function | Global | Node, Text] = {}
        self._constants: list[str] = []
        self._held: dict[Atom, _Held] = {}
        self._numeric: set[Atom] = set()  # those whose type the text itself shows
        self._margin = ""

    def whole(self) -> str:
        definitions = []
        for name, block in self._header.copied.items():
            value = self._nested(block)
            self._names[name] = Text(self._namer.fresh(name.name.partition("@")[0]))
            definitions.append([_after(f"let {self._names[name].text} =", value)])
        definitions += self._functions()
        steps, result = self._lines(self._program.main)
        main = ["mexpr", *steps, result.text]
        aliases = [f"let {alias} = {self._library_name(n)}" for n, alias in self._aliases.items()]
        sections = [*self._header.sections(aliases), self._constants, *definitions, main]
        return "\n\n".join(["\n".join(section) for section in sections if section]) + "\n"

    def _functions(self) -> list[list[str]]:
        """The lines of each group of functions, after those of the groups that it calls."""
        functions = self._program.functions()
        callees = {
            function: [s.attr for s in walk(function.body) if isinstance(s.attr, Function)]
            for function in functions
        }
        printed = []
        for group in components(functions, callees.__getitem__):
            for function in group:
                self._names[function] = Text(self._namer.fresh(function.name or "function"))
            lets, is_recursive = [], len(group) > 1 or group[0] in callees[group[0]]
            for function in group:
                code = self._lambda(function.body).text
                if function.apart and not is_recursive:
                    code = f"{self._library_name('outlined')} ({code})"
                lets.append(f"let {self._names[function].text} = {code}")
                self._namer.forget_locals()
            printed.append(["recursive", *lets, "end"] if is_recursive else lets)
        return printed

    # Atoms

    def _bind(self, var: Var, stem: str = "x") -> Text:
        if not self._uses[var]:
            return Text("_")
        name = self._namer.fresh(var.name or stem, not var.name and stem == "x", local=True)
        self._names[var] = Text(name)
        return self._names[var]

    def _library_name(self, name: str) -> str:
        self._header.require(name)
        return text.spelled("var", name)

    def _builtin(self, name: str) -> str:
        name = _CHECKED.get(name, name)
        return self._aliases.get(name) or self._library_name(name)

    def _atom(self, atom: Atom) -> Text:
        if isinstance(atom, Var):
            return self._held.pop(atom).text if atom in self._held else self._names[atom]
        if isinstance(atom, Const):
            return Text("()") if isinstance(atom.value, tuple) else self._constant(atom.value)
        if isinstance(atom, Global) and atom in self._names:
            return self._names[atom]
        return Text(self._builtin(atom.name))

    def _constant(self, value: Value) -> Text:
        """The text of a constant. A long one is defined at the top level, and named here."""
        if not isinstance(value, Node):
            assert not isinstance(value, Var)
            return text.literal(value)
        if value in self._names:
            return self._names[value]
        if (string := constant_text(value)) or (string == "" and value.tag):
            return text.literal(string)
        parts = [self._constant(part) for part in value.parts]
        if value.kind == VARIANT:
            written = applied(self._header.constructors[value.tag], *parts)
        else:
            written = (
                text.record(value.tag, parts) if value.kind == RECORD else text.sequence(parts)
            )
        if len(written.text) <= (WIDTH if value.kind == RECORD else _LONGEST_INLINED):
            return written
        self._names[value] = Text(self._namer.fresh("table", numbered=True))
        self._constants.append(f"let {self._names[value].text} = {written.text}")
        return self._names[value]

    # Blocks

    def _lines(self, block: Block, skipped: Stmt | None = None) -> tuple[list[str], Text]:
        """The block's steps, each without its first margin, and its value."""
        here = {*block.results, *[atom for stmt in block.stmts for atom in stmt.args]}
        last = ends(block)
        lines: list[str] = []
        waiting: Var | None = None  # a held value with effects, which no other effect may pass
        for stmt in block.stmts:
            if stmt.op == "begin" and _draws_or_prints(block.stmts[: block.stmts.index(stmt)]):
                lines.append("-- In the original, the lines above run once for all particles.")
            if stmt is skipped or stmt.op in ("begin", "arrive"):
                continue
            is_pure = _is_pure(stmt)
            if waiting and not (_runs_after(stmt, waiting) if waiting in stmt.args else is_pure):
                lines += self._binding([waiting], self._held.pop(waiting).text)
                waiting = None
            if waiting in stmt.args:
                is_pure, waiting = False, None
            if (declaration := self._declaration(stmt)) is not None:
                lines += declaration
                continue
            operands = self._operands(stmt)
            value = self._expression(stmt, operands)
            if stmt is last and not waiting:
                return lines, value
            if self._may_hold(stmt, value) and stmt.results[0] in here:
                self._held[stmt.results[0]] = _Held(value, stmt, operands)
                waiting = waiting if is_pure else stmt.results[0]
            else:
                lines += self._binding(stmt.results, value)
        return lines, grouped([self._atom(atom) for atom in block.results], self._margin)

    def _may_hold(self, stmt: Stmt, value: Text) -> bool:
        if len(stmt.results) != 1 or stmt.results[0].name or self._uses[stmt.results[0]] != 1:
            return False
        return _is_short(value) or stmt.op in ("lambda", "is")

    def _binding(self, results: Sequence[Var], value: Text) -> list[str]:
        if not any(self._uses[result] for result in results):
            return [f"{self._indented(value, ' ').at(OPEN + 1)};"]
        if value.text.startswith(("if ", "match ")) and "\n" in value.text:
            value = self._indented(Text(f"\n{self._margin}{value.text}", OPEN), "  ")
        names = grouped([self._bind(result) for result in results], self._margin).text
        gap = f"\n{self._margin}" if value.text.startswith("\n") else " "
        if len(results) > 1:
            return [f"{_after('match', value)}{gap}with {names} in"]
        return [f"{_after(f'let {names} =', value)}{gap}in"]

    def _indented(self, value: Text, step: str) -> Text:
        if value.binds != OPEN or len(self._margin) >= _DEEPEST_MARGIN:
            return value
        return Text(value.text.replace("\n", f"\n{step}"), OPEN)

    def _declaration(self, stmt: Stmt) -> list[str] | None:
        """The lines of a statement that is not an expression."""
        if stmt.op == "external":
            self._names[stmt.results[0]] = Text(text.spelled("var", stmt.attr.name))
            return []
        if stmt.op == "payload":
            subject = self._atom(stmt.args[0]).at(OPEN + 1)
            return [f"match {subject} with {self._case(stmt, stmt.results[0])} in"]
        if stmt.op == "letrec":
            names = [self._bind(result, "function").text for result in stmt.results]
            names = [self._namer.fresh("unused") if name == "_" else name for name in names]
            pairs = zip(names, stmt.blocks, strict=True)
            return ["recursive", *[f"let {n} = {self._lambda(b).text}" for n, b in pairs], "in"]
        return None

    def _case(self, test: Stmt, payload: Var | None) -> str:
        binder = self._bind(payload).text if payload else "_"
        return f"{self._header.constructors[test.attr]} {binder}"

    def _nested(self, block: Block, first: Sequence[str] = (), skipped: Stmt | None = None) -> Text:
        """The text of an inner block: one short line, or lines that start with a line break."""
        outer = self._margin
        self._margin = margin = (outer + "  ")[:_DEEPEST_MARGIN]
        steps, value = self._lines(block, skipped)
        self._margin = outer
        if not first and not steps and _is_short(value):
            return value
        return Text("".join([f"\n{margin}{line}" for line in (*first, *steps, value.text)]), OPEN)

    def _parameter(self, var: Var, stem: str = "x") -> str:
        name = self._bind(var, stem).text
        if name == "_":
            return "lam."
        if hasattr(var, "type") and var.type.kind in SCALARS and stem == "x":
            self._numeric.add(var)
            return f"lam {name} : {var.type.kind.capitalize()}."
        return f"lam {name}."

    def _lambda(self, block: Block, stem: str = "x") -> Text:
        heads = " ".join([self._parameter(param, stem) for param in block.params]) or "lam."
        return Text(_after(heads, self._nested(block)), OPEN)

    # Expressions

    def _operands(self, stmt: Stmt) -> list[Text]:
        if stmt.op == "if" or (stmt.op == "apply" and isinstance(stmt.args[0], Builtin)):
            return [Text(""), *[self._atom(atom) for atom in stmt.args[1:]]]
        return [self._atom(atom) for atom in stmt.args]

    def _expression(self, stmt: Stmt, operands: list[Text]) -> Text:
        margin, attr = self._margin, stmt.attr
        match stmt.op:
            case "copy":
                return grouped(operands, margin)
            case "record":
                return text.record(attr, operands, "=", margin)
            case "update":
                changes = text.fields(attr, operands[1:], "=", margin)
                return Text(f"{{{operands[0].at(OPEN + 1)} with {changes}}}")
            case "project":
                label = attr if attr.isascii() and attr.isdigit() else text.spelled("label", attr)
                return Text(f"{operands[0].at(ATOM)}.{label}")
            case "sequence":
                return text.sequence(operands, margin)
            case "construct":
                return applied(self._header.constructors[attr], *operands)
            case "is":
                test = f"match {operands[0].at(OPEN + 1)} with {self._case(stmt, None)}"
                return Text(f"{test} then true else false", OPEN)
            case "if":
                return self._conditional(stmt)
            case "fail":
                return applied(self._builtin("error"), *operands)
            case "lambda":
                return self._lambda(stmt.blocks[0])
            case "for":
                return self._fold(stmt.blocks[0], operands)
            case "create" | "weighed":
                self._numeric.update(stmt.blocks[0].params)
                return applied(self._builtin(stmt.op), *operands, self._lambda(stmt.blocks[0], "i"))
            case "call":
                return applied(self._names[attr].text, *(operands or [Text("()")]))
            case "once" if any(s.op == "external" for s in walk(attr.body)):
                # In source, data is a variable, and `once` cannot capture one.
                return applied(self._names[attr].text, Text("()"))
            case "once":
                return applied(self._builtin("once"), self._names[attr])
            case "distribution":
                return applied(attr, *operands)
            case "infer":
                method = applied(attr[0], text.record(attr[1], operands[1:], "=", margin))
                return applied("infer", method, operands[0])
            case "apply" if isinstance(builtin := stmt.args[0], Builtin):
                return self._primitive(stmt, builtin.name, operands[1:])
            case "apply":
                return applied(operands[0].at(ATOM), *operands[1:])
            case op if op in DISTRIBUTION_OPS:
                values = [operands.pop()] if op in ("observe", "cancel", "logObserve") else []
                written = operands[: FAMILIES[attr].written]
                return self._primitive(stmt, op, [*values, applied(attr, *written)])
            case op:
                service = [text.literal(attr)] if op in NAMED else []
                return self._primitive(stmt, op, service + operands or [Text("()")])

    def _primitive(self, stmt: Stmt, name: str, operands: list[Text]) -> Text:
        if name == "resample":
            return Text(name)
        if name == "cancel":
            return applied(name, applied("observe", *operands))
        if name in _VALUE_OF:
            return applied(_VALUE_OF[name], applied(name, *operands))
        primitive = PRIMITIVES.get(name)
        if primitive and primitive.result in ("I", "F") and len(primitive.params) == len(operands):
            self._numeric.update(stmt.results)
        if self._shows_type(stmt, name):
            if name in _OPERATORS and len(operands) == 2:
                return infix(operands[0], _OPERATORS[name], operands[1])
            if name in ("negi", "negf"):
                return text.prefixed("-", *operands)
        return applied(self._builtin(name), *(operands[::-1] if name == "logObserve" else operands))

    def _shows_type(self, stmt: Stmt, name: str) -> bool:
        """Whether an operator would be read as this primitive. An undecided one works on Float."""
        is_default = not name.endswith("i") and _OPERATORS.get(name) not in ("==", "!=")
        evident = any(isinstance(atom, Const) or atom in self._numeric for atom in stmt.args)
        return is_default or evident or self._header.is_fully_typed

    def _fold(self, body: Block, operands: list[Text]) -> Text:
        index, *carried = body.params
        self._numeric.add(index)
        unpacking = []
        if len(carried) > 1:
            state = self._namer.fresh("state", local=True)
            head, unpacking = f"lam {state}.", self._binding(carried, Text(state))
        else:
            head = self._parameter(carried[0], "acc") if carried else "lam."
        heads = f"{head} {self._parameter(index, 'i')}"
        step = Text(_after(heads, self._nested(body, unpacking)), OPEN)
        return applied(
            self._builtin("loop"), operands[0], grouped(operands[1:], self._margin), step
        )

    def _conditional(self, stmt: Stmt) -> Text:
        then, otherwise = stmt.blocks
        held = self._held.get(stmt.args[0])
        condition = self._atom(stmt.args[0])
        payload = None
        if held and held.stmt.op == "is":
            wanted = ("payload", held.stmt.attr, held.stmt.args)
            payload = next((s for s in then.stmts if (s.op, s.attr, s.args) == wanted), None)
            case = self._case(held.stmt, payload.results[0] if payload else None)
            head = f"match {held.operands[0].at(OPEN + 1)} with {case}"
        else:
            head = f"if {condition.at(OPEN + 1)}"
        first, second = self._nested(then, (), payload), self._nested(otherwise)
        branches = _after(f"{head} then", first), _after("else", second)
        is_flat = _is_short(first) and _is_short(second)
        if is_flat and head.startswith("if"):
            if (first.text, second.text) == ("false", "true"):
                return text.prefixed("!", condition)
            if second.text == "false":
                return infix(condition, "&&", first)
            if first.text == "true":
                return infix(condition, "||", second)
        fits = is_flat and len("".join(branches)) < WIDTH - len(self._margin)
        return Text((" " if fits else f"\n{self._margin}").join(branches), OPEN)


def _is_short(value: Text) -> bool:
    return len(value.text) <= _LONGEST_INLINED and "\n" not in value.text


def _after(head: str, body: Text) -> str:
    return head + body.text if body.text.startswith("\n") else f"{head} {body.text}"


def _is_pure(stmt: Stmt) -> bool:
    """Whether it may run later than it does. A fault may, as the run ends either way."""
    head = stmt.args[0] if stmt.op == "apply" else None
    primitive = PRIMITIVES.get(head.name if isinstance(head, Builtin) else stmt.op)
    if primitive is not None:
        return bool(primitive.result) and not primitive.effects & ~FAULT
    if stmt.op == "if":
        return all(len(b.stmts) < 8 and all(map(_is_simple, b.stmts)) for b in stmt.blocks)
    return stmt.op in _PURE_OPS


def _draws_or_prints(stmts: list[Stmt]) -> bool:
    return any(s.op in ("randomBits", "host") for s in walk(Block([], stmts, [])))


def _is_simple(stmt: Stmt) -> bool:
    return not stmt.blocks and _is_pure(stmt)


def _runs_after(stmt: Stmt, operand: Var) -> bool:
    """Whether all that the statement does would follow this operand, if written in it."""
    return stmt.op != "apply" or isinstance(stmt.args[0], Builtin) or operand in stmt.args[:2]
