"""The programmatic Bayesian network of a model, as Graphviz DOT.

Its nodes are the random variables, observations and multiplexers of the source. An arc says that
one's value can reach another through deterministic code. Loops and recursions are plates.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count

from corepl.core.dataflow import TOP, WHOLE, Position
from corepl.core.graph import recursive_functions
from corepl.core.ir import DISTRIBUTION_OPS, Atom, Program, Stmt, type_of, walk
from corepl.delay.wiring import Wiring
from corepl.errors import Span
from corepl.fates import SAMPLED, Fate, excerpt, random_variables

_WEIGHING = frozenset({"observe", "cancel", "weight"})
_CHOOSING = frozenset({"get", "itemAt", "if"})
_RESULT = "result"

# Copies of one statement share a node.
Key = tuple[str, Span | None]


@dataclass
class _Plate:
    label: str = ""
    nodes: list[Key] = field(default_factory=list)
    plates: "dict[Span | str, _Plate]" = field(default_factory=dict)


def _quoted(*lines: str) -> str:
    escapes = {ord("\\"): "\\\\", ord('"'): '\\"', ord("&"): "&amp;"}
    printable = ("".join(c if c.isprintable() else " " for c in line) for line in lines)
    return '"' + "\\n".join(line.translate(escapes) for line in printable) + '"'


class _Network:
    def __init__(self, program: Program, fates: list[Fate]) -> None:
        self._wiring = wiring = Wiring(program)
        self._recursive = {f.body: cycle for f, cycle in recursive_functions(program).items()}
        self._top = _Plate()
        self._attributes: dict[Key, str] = {}
        self._keys: dict[Stmt, Key] = {}
        self._values: set[Atom] = set()
        by_place = {fate.place: fate for fate in fates}
        for stmt, span, name in random_variables(program):
            fate = by_place.get(span.place())
            became = fate.fate if fate else SAMPLED
            title = f"{fate.name if fate and name else name} ~ {stmt.attr}".removeprefix(" ~ ")
            style = "" if became == SAMPLED else ", style=dashed"
            self._add(stmt, "variable", _quoted(title, f"line {span.line}: {became}") + style)
        for stmt in wiring.statements:
            if stmt.op in _WEIGHING and stmt.span:
                label = _quoted(excerpt(stmt.span), f"line {stmt.span.line}")
                self._add(stmt, stmt.op, f"{label}, style=filled")
        self._add(wiring.exits[program.main], _RESULT, f"{_quoted(_RESULT)}, shape=plaintext")
        self._reaching = self._dependence()
        for stmt in list(filter(self._is_multiplexer, wiring.statements)):
            assert stmt.span
            label = _quoted(excerpt(stmt.span), f"line {stmt.span.line}")
            self._add(stmt, "multiplexer", f"{label}, shape=invtrapezium")
        self._reaching = self._dependence()

    def _add(self, stmt: Stmt, what: str, attributes: str) -> None:
        key = self._keys[stmt] = (what, stmt.span)
        self._values.update(stmt.results)
        if key in self._attributes:
            return
        self._attributes[key] = attributes
        plate = self._top
        for block in reversed(self._wiring.around(stmt)):
            owner = self._wiring.owners.get(block)
            if block in self._recursive:
                names = ", ".join(sorted({function.name for function in self._recursive[block]}))
                plate = plate.plates.setdefault(names, _Plate(f"calls of {names}"))
            elif owner and owner.span and owner.op in ("for", "create"):
                label = f"loop on line {owner.span.line}"
                plate = plate.plates.setdefault(owner.span, _Plate(label))
        plate.nodes.append(key)

    def _position(self, atom: Atom) -> Position:
        """An item that a multiplexer picks is not confused with the items that it picks from."""
        return (_RESULT, atom) if atom in self._values else self._wiring.of(atom)

    def _inputs(self, stmt: Stmt) -> Iterator[Position]:
        """What it reads, apart from what it only stores."""
        wiring = self._wiring
        for arg, target in zip(stmt.args, wiring.targets[stmt], strict=True):
            if target in (TOP, WHOLE):
                yield self._position(arg)
            if target == WHOLE:
                yield from wiring.inside(type_of(arg))

    def _chosen(self, stmt: Stmt) -> list[Position]:
        if stmt.op != "if":
            return [self._wiring.part(type_of(stmt.args[0]))]
        return [self._position(atom) for block in stmt.blocks for atom in block.results]

    def _is_multiplexer(self, stmt: Stmt) -> bool:
        """Whether a random index picks one of some random values that were there already."""
        if stmt.op not in _CHOOSING or not stmt.span or not stmt.results:
            return False
        inner = (each for block in stmt.blocks for each in walk(block))
        if any(each.op == "call" or each.op in DISTRIBUTION_OPS for each in inner):
            return False
        index = self._position(stmt.args[-1])
        return bool(self._reaching[index]) and any(self._reaching[p] for p in self._chosen(stmt))

    def _dependence(self) -> dict[Position, set[Key]]:
        """The nodes whose values reach each position with no node between."""
        wiring = self._wiring
        arcs: dict[Position, list[Position]] = defaultdict(list)
        pending: list[tuple[Position, Key]] = []
        for stmt in wiring.statements:
            results = [self._position(result) for result in stmt.results]
            if stmt in self._keys:
                pending += [(result, self._keys[stmt]) for result in results]
                continue
            for source in self._inputs(stmt):
                arcs[source] += results
            for arg, target in zip(stmt.args, wiring.targets[stmt], strict=True):
                if target not in (TOP, WHOLE):
                    arcs[self._position(arg)].append(target)
        reaching: dict[Position, set[Key]] = defaultdict(set)
        while pending:
            position, key = pending.pop()
            if key not in reaching[position]:
                reaching[position].add(key)
                pending += [(target, key) for target in arcs[position]]
        return reaching

    def _arcs(self) -> dict[tuple[Key, Key], str]:
        wiring = self._wiring
        found: dict[tuple[Key, Key], str] = {}
        for stmt, key in self._keys.items():
            owners = (wiring.owners.get(block) for block in wiring.around(stmt))
            deciding = [p for owner in owners if owner for p in self._inputs(owner)]
            inputs = [*self._inputs(stmt), *(self._chosen(stmt) if stmt.op in _CHOOSING else ())]
            for positions, style in (deciding, " [style=dotted]"), (inputs, ""):
                for source in (source for p in positions for source in self._reaching[p]):
                    if found.get((source, key)) != "" and (source != key or key[0] == "variable"):
                        found[source, key] = style
        return found

    def lines(self) -> Iterator[str]:
        numbers = {key: number for number, key in enumerate(self._attributes)}
        clusters = count()

        def within(plate: _Plate, indent: str) -> Iterator[str]:
            for key in plate.nodes:
                yield f"{indent}n{numbers[key]} [label={self._attributes[key]}];"
            for inner in plate.plates.values():
                yield f"{indent}subgraph cluster{next(clusters)} {{"
                yield f"{indent}  label={_quoted(inner.label)};"
                yield from within(inner, indent + "  ")
                yield f"{indent}}}"

        yield "digraph model {"
        yield from within(self._top, "  ")
        arcs = (
            (numbers[source], numbers[key], style) for (source, key), style in self._arcs().items()
        )
        yield from (f"  n{source} -> n{target}{style};" for source, target, style in sorted(arcs))
        yield "}"


def network_as_dot(programs: list[Program], fates: list[Fate]) -> str:
    """One graph for each model, given as closed Core before any rewrite."""
    return "".join(line + "\n" for program in programs for line in _Network(program, fates).lines())
