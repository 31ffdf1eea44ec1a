"""What a network file says, and the checks that every format shares."""

import graphlib
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from corepl.errors import DataError, Source, quote, suggestion
from corepl.networks.document import Floats, Numbers, Word, fault

# A few lines can ask for any number of entries, through a `default` row or a UAI header.
MOST_ENTRIES = 2**27


class Table(NamedTuple):
    """A table as flat values, the last variable of the scope varying fastest.

    A conditional table sums to one over that variable; any other is a factor of a Markov network.
    """

    scope: tuple[int, ...]
    values: Floats
    conditional: bool = True


class Definition(NamedTuple):
    states: dict[str, tuple[str, ...]]
    tables: list[Table]


class Family(NamedTuple):
    """The heading of a conditional table."""

    child: Word
    parents: list[Word]
    rows: int
    columns: int

    @property
    def name(self) -> str:
        return quote(self.child.text)


class Builder:
    """Builds a Bayesian network from all its variables, and then its tables."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self._declarations: dict[str, Word] = {}
        self._states: dict[str, dict[str, int]] = {}
        self._tables: dict[str, tuple[Family, Floats]] = {}
        self._entries = 0

    def fault(self, message: str, word: Word) -> DataError:
        return fault(self.source, message, word)

    def declare(self, variable: Word, states: Sequence[Word]) -> None:
        name = quote(variable.text)
        if variable.text in self._states:
            raise self.fault(f"the variable {name} is declared twice", variable)
        if not states:
            raise self.fault(f"the variable {name} has no states", variable)
        positions: dict[str, int] = {}
        for state in states:
            if state.text in positions:
                raise self.fault(f"{name} has the state {quote(state.text)} twice", state)
            positions[state.text] = len(positions)
        self._declarations[variable.text] = variable
        self._states[variable.text] = positions

    def state_index(self, variable: Word, state: Word) -> int:
        states = self._states[variable.text]
        if state.text not in states:
            message = f"{quote(variable.text)} has no state {quote(state.text)}"
            raise self.fault(message + suggestion(state.text, states), state)
        return states[state.text]

    def size(self, variable: Word) -> int:
        if variable.text not in self._states:
            message = f"the variable {quote(variable.text)} is not declared"
            raise self.fault(message + suggestion(variable.text, self._states), variable)
        return len(self._states[variable.text])

    def family(self, child: Word, parents: list[Word]) -> Family:
        family = Family(child, parents, math.prod(map(self.size, parents)), self.size(child))
        if child.text in self._tables:
            raise self.fault(f"{family.name} has a second table", child)
        seen = set()
        for parent in parents:
            if parent.text in seen:
                message = f"{family.name} has the parent {quote(parent.text)} twice"
                raise self.fault(message, parent)
            seen.add(parent.text)
        self._entries += family.rows * family.columns
        if self._entries > MOST_ENTRIES:
            message = f"with {family.name}, the tables pass the limit of {MOST_ENTRIES:,} entries"
            raise self.fault(message, child)
        return family

    def describe_row(self, family: Family, row: int) -> str:
        settings = []
        for parent in reversed(family.parents):
            row, state = divmod(row, self.size(parent))
            label = list(self._states[parent.text])[state]
            settings.append(f"{quote(parent.text)} = {quote(label)}")
        return f" for {', '.join(reversed(settings))}" if settings else ""

    def check_count(self, family: Family, found: int, wanted: int) -> None:
        if found != wanted:
            message = f"the table of {family.name} has {found} entries, but needs {wanted}"
            raise self.fault(message, family.child)

    def check_agrum_order(self, variables: list[Word], doubt: str) -> None:
        """Refuses a table whose meaning depends on which of these variables varies fastest."""
        if sum(self.size(variable) > 1 for variable in variables) > 1:
            problem = "which orders tables otherwise than this format does"
            advice = "save a Bayesian network from aGrUM as .bif, .net or .bifxml"
            raise self.fault(f"{doubt} aGrUM, {problem}; {advice}", variables[0])

    def add_listed(self, family: Family, stretches: Sequence[Word]) -> None:
        """Adds a table written row after row, the last parent varying fastest."""
        numbers = Numbers(self.source, family.name, stretches)
        self.check_count(family, len(numbers.values), family.rows * family.columns)
        rows = numbers.values.reshape(family.rows, family.columns)
        self.add(family, rows, lambda row: numbers.word(row * family.columns))

    def add(self, family: Family, rows: Floats, locate_row: Callable[[int], Word]) -> None:
        largest = rows.max(axis=1, keepdims=True)
        if not largest.all():
            row = int(largest.argmin())
            message = f"the row of {family.name}{self.describe_row(family, row)} is all zeros"
            raise self.fault(message, locate_row(row))
        # An exact scaling first, lest huge counts overflow their sum.
        rows = np.ldexp(rows, -np.frexp(largest)[1])
        self._tables[family.child.text] = family, (rows / rows.sum(axis=1, keepdims=True)).ravel()

    def states(self) -> dict[str, tuple[str, ...]]:
        if not self._states:
            raise self.fault("the file declares no variables", Word("", 0))
        return {name: tuple(states) for name, states in self._states.items()}

    def finish(self) -> Definition:
        for name, declaration in self._declarations.items():
            if name not in self._tables:
                raise self.fault(f"the variable {quote(name)} has no table", declaration)
        self._check_acyclic()
        index = {name: position for position, name in enumerate(self._states)}
        tables = [
            Table(tuple(index[word.text] for word in (*family.parents, family.child)), values)
            for family, values in self._tables.values()
        ]
        return Definition(self.states(), tables)

    def _check_acyclic(self) -> None:
        parents = {
            name: [parent.text for parent in family.parents]
            for name, (family, _) in self._tables.items()
        }
        try:
            graphlib.TopologicalSorter(parents).prepare()
        except graphlib.CycleError as error:
            cycle = error.args[1]
            names = [quote(name) for name in cycle]
            shown = names if len(names) <= 12 else [*names[:8], "...", *names[-2:]]
            message = f"the network has a cycle: {' -> '.join(shown)}"
            raise self.fault(message, self._tables[cycle[0]][0].child) from None
