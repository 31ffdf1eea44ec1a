"""What names stand for."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeVar

from corepl.checker import types
from corepl.checker.types import Type
from corepl.core.ir import Atom
from corepl.core.types import Constructor

T = TypeVar("T")


class Binding:
    """A named value. Its type is None if only some ways of matching a pattern would bind it.

    The front end fills in `atom`, and `arity`: how many arguments it takes before it does anything.
    """

    __slots__ = ("arity", "atom", "name", "type")
    atom: Atom
    arity: int

    def __init__(self, name: str, type: Type | None) -> None:
        self.name = name
        self.type = type


class DeclaredConstructor(NamedTuple):
    """A constructor in scope. `scheme` is a function from the payload to the variant."""

    constructor: Constructor
    scheme: Type


class DeclaredType(NamedTuple):
    """A type name in scope. `parameters` are generic variables of `body`."""

    parameters: list[Type]
    body: Type


class Names:
    """Values, constructors and types by name.

    `variants` holds every constructor, shadowed or not.
    """

    def __init__(self) -> None:
        self.values: dict[str, Binding] = {}
        self.constructors: dict[str, DeclaredConstructor] = {}
        self.types: dict[str, DeclaredType] = {}
        self.variants: list[DeclaredConstructor] = []

    def add(self, later: "Names") -> None:
        self.values.update(later.values)
        self.constructors.update(later.constructors)
        self.types.update(later.types)
        self.variants += later.variants


def _built_in_types() -> dict[str, DeclaredType]:
    item = types.variable(types.GENERIC)
    plain = {
        **{type.name: type for type in (types.INT, types.FLOAT, types.BOOL, types.CHAR)},
        "String": types.STRING,
        "Symbol": types.named("Symbol"),
        "PruneInt": types.named("Prune", types.INT),
        "PruneBool": types.named("Prune", types.BOOL),
        "DelayInt": types.named("Delay", types.INT),
        "DelayFloat": types.named("Delay", types.FLOAT),
        "DelaySeqF": types.named("Delay", types.sequence(types.FLOAT)),
        # Miking's marks of smoothness, like the `Mod` ones below, are not checked.
        **{f"Float{mark}": types.FLOAT for mark in (*"APSLC", "PS", "PL", "PC")},
    }
    applied = {name: types.named(name, item) for name in ("Ref", "Dist", "Prune", "Delay")}
    applied |= {f"Mod{mark}": item for mark in "APSLCR"}
    return {name: DeclaredType([], type) for name, type in plain.items()} | {
        name: DeclaredType([item], type) for name, type in applied.items()
    }


class Scope(Names):
    """The names visible at one point of a program."""

    def __init__(self) -> None:
        super().__init__()
        self.types.update(_built_in_types())
        self.type_variables: dict[str, Type] = {}
        self._shadowed: list[tuple[dict[str, Any], str, Any]] = []

    def define(self, table: dict[str, T], name: str, meaning: T) -> None:
        self._shadowed.append((table, name, table.get(name)))
        table[name] = meaning

    @contextmanager
    def nested(self) -> Iterator[None]:
        """Opens an inner scope, whose definitions end with it."""
        outer = len(self._shadowed)
        yield
        while len(self._shadowed) > outer:
            table, name, earlier = self._shadowed.pop()
            if earlier is None:
                del table[name]
            else:
                table[name] = earlier

    def own(self) -> Names:
        """What was defined here, as opposed to added from other files."""
        own = Names()
        for table, name, _ in self._shadowed:
            if table is self.values:
                own.values[name] = self.values[name]
            elif table is self.types:
                own.types[name] = self.types[name]
            elif table is self.constructors:
                own.constructors[name] = self.constructors[name]
                own.variants.append(self.constructors[name])
        return own
