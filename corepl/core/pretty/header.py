"""What a printed program needs before its code: includes, types, constructors and data."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain

from corepl.core.families import FAMILIES, WIENER
from corepl.core.ir import Atom, Block, Builtin, Const, Global, Program, Stmt, Var, walk
from corepl.core.pretty import text
from corepl.core.pretty.text import APPLIED, ATOM, Namer, Text
from corepl.core.types import (
    BUFFER,
    ITEM,
    RECORD,
    REF,
    SCALARS,
    SEQUENCE,
    UNKNOWN,
    VARIANT,
    Constructor,
    Type,
)

_ANY_TYPE = Text("Unknown")
_BUILT_IN_TYPES = ("Int", "Float", "Bool", "Char", "String", "Unknown", "Tensor", "Ref", "Buffer")
# Data and results are read by these files' constructors. Closed Core redeclares all others, as
# specialising may have changed what they hold.
_FIXED_FILES = ("option.mc", "builtin.mc", "phylo/tree.mc")
_TYPE_PARAMETERS = {"Option": ("Some",), "Either": ("Left", "Right"), "Tree": ()}
_PRIMITIVE_FILES = ("internal/primitives.mc", "internal/machine.mc")
_ALWAYS_VISIBLE = ("internal/primitives.mc", "builtin.mc", "option.mc")


def atoms(block: Block) -> Iterator[Atom]:
    """Every use of an atom."""
    yield from block.results
    for stmt in walk(block):
        yield from stmt.args
        for inner in stmt.blocks:
            yield from inner.results


class Header:
    """The declarations that head a printed program.

    `copied` holds the globals that have no name of their own in a program, callees first.
    """

    def __init__(self, program: Program) -> None:
        self._program = program
        self._files: set[str] = set()
        self.bodies = program.bodies()
        self.is_closed = all(hasattr(atom, "type") for atom in atoms(program.main))
        self.globals: dict[str, Global] = {}
        self.copied: dict[Global, Block] = {}
        for body in program.bodies():
            self._note_globals(body)
        self.bodies += self.copied.values()

        stmts = [stmt for body in self.bodies for stmt in walk(body)]
        used = [atom for body in self.bodies for atom in atoms(body)]
        self.builtins = {atom.name for atom in used if isinstance(atom, Builtin)}
        self._payloads = self._find_constructors(stmts, used)
        own = [constructor for constructor in self._payloads if not self._is_kept(constructor)]
        kept = [constructor for constructor in self._payloads if self._is_kept(constructor)]
        self._files.update(map(_file_of, kept))
        families = {stmt.attr for stmt in stmts if isinstance(stmt.attr, str)}
        families |= {name for name, family in FAMILIES.items() if not family.shadowable}
        names = Namer("con", chain(families & {*FAMILIES, WIENER}, (c.name for c in kept)))
        self.constructors = {c: c.name for c in kept} | {c: names.fresh(c.name) for c in own}
        names = Namer("type", chain(_BUILT_IN_TYPES, (c.type_name for c in kept)))
        self._types = {name: names.fresh(name) for name in dict.fromkeys(c.type_name for c in own)}
        self._declarations = [f"type {name}" for name in self._types.values()] + [
            f"con {self.constructors[c]} : {self._common(self._payloads[c], 0).text} -> "
            + self._types[c.type_name]
            for c in own
        ]
        self.is_fully_typed = self.is_closed and "Unknown" not in " ".join(self._declarations)

    def _note_globals(self, body: Block) -> None:
        for atom in atoms(body):
            if isinstance(atom, Global) and atom not in self.copied:
                is_hidden = atom.file.startswith("internal/") or "@" in atom.name
                if not is_hidden and self.globals.setdefault(atom.name, atom) == atom:
                    self._files.add(atom.file)
                else:
                    self._note_globals(block := self._program.library(atom))
                    self.copied[atom] = block

    def _find_constructors(
        self, stmts: list[Stmt], used: list[Atom]
    ) -> dict[Constructor, list[Type]]:
        """The program's constructors, each with the types that its payload is known to have."""
        payloads: dict[Constructor, list[Type]] = defaultdict(list)
        everything = Type(RECORD, dict(enumerate(self._known_types(stmts, used))))
        for found in everything.reachable():
            if found.kind == VARIANT:
                for constructor, payload in found.parts.items():
                    payloads[constructor].append(payload)
        for stmt in stmts:
            if isinstance(stmt.attr, Constructor):
                payloads.setdefault(stmt.attr, [])
        return payloads

    def _known_types(self, stmts: list[Stmt], used: list[Atom]) -> Iterator[Type]:
        yield from (external.type for external in self._program.externals)
        for atom in chain(used, (result for stmt in stmts for result in stmt.results)):
            if isinstance(atom, Var | Const) and hasattr(atom, "type"):
                yield atom.type

    def _is_kept(self, constructor: Constructor) -> bool:
        file = _file_of(constructor)
        return file in _FIXED_FILES or (file.endswith(".mc") and not self.is_closed)

    def _common(self, types: Iterable[Type], depth: int) -> Text:
        """The most detailed written type that covers all of these."""
        known = list(dict.fromkeys(type.find() for type in types if type.kind != UNKNOWN))
        if len({type.kind for type in known}) != 1 or depth > 50:
            return _ANY_TYPE
        kind = known[0].kind

        def part(key: object) -> Text:
            return self._common([t.parts[key] for t in known if key in t.parts], depth + 1)

        if kind in SCALARS:
            return Text(kind.capitalize())
        if kind == SEQUENCE:
            return Text(f"[{part(ITEM).text}]".replace("[Char]", "String"))
        if kind in (REF, BUFFER):
            return Text(f"{self.type_name(kind)} {part(ITEM).at(ATOM)}", APPLIED)
        if kind == RECORD:
            if any(type.parts.keys() != known[0].parts.keys() for type in known):
                return _ANY_TYPE
            return text.record(list(known[0].parts), list(map(part, known[0].parts)), ":")
        cases = {constructor.name: constructor for type in known for constructor in type.parts}
        owners = {(case.type_name, self._is_kept(case)) for type in known for case in type.parts}
        if len(owners) != 1:
            return _ANY_TYPE
        ((name, is_kept),) = owners
        if not is_kept:
            return Text(self._types[name])
        if name not in _TYPE_PARAMETERS:
            return _ANY_TYPE
        arguments = [part(cases.get(holder)) for holder in _TYPE_PARAMETERS[name]]
        return text.applied(name, *arguments) if arguments else Text(name)

    def type_name(self, kind: str) -> str:
        if kind == BUFFER:
            self._files.add("internal/machine.mc")
        return kind.capitalize()

    def require(self, primitive: str) -> None:
        """Includes the file that declares it, if any does."""
        for file in _PRIMITIVE_FILES:
            try:
                self._program.library(Global(file, primitive))
            except KeyError:
                continue
            self._files.add(file)

    def sections(self, aliases: list[str]) -> list[list[str]]:
        """The lines of the header, in groups.

        `aliases` rename what the data's names are about to hide.
        """
        data = [
            f"external {text.spelled('var', external.name)} : "
            + self._common([external.type], 0).text
            for external in self._program.externals
        ]
        files = sorted(self._files.difference(_ALWAYS_VISIBLE))
        return [[f'include "stdlib::{file}"' for file in files], self._declarations, aliases + data]


def _file_of(constructor: Constructor) -> str:
    return constructor.identity.partition(":")[0]
