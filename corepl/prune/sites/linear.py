"""Ints as sums of multiples of others, to see that two ways of writing an index agree."""

from collections import Counter
from collections.abc import Hashable, Mapping

from corepl.core.ir import Atom, Const, Stmt

ONE = None
Linear = dict[Hashable, int]
"""The multiple of each variable, of each `("length", sequence)`, and of `ONE`."""


def combined(*terms: tuple[int, Linear]) -> Linear:
    total: Counter[Hashable] = Counter()
    for factor, form in terms:
        total.update({key: factor * multiple for key, multiple in form.items()})
    return {key: multiple for key, multiple in total.items() if multiple}


class LinearForms:
    def __init__(self, made_by: Mapping[Atom, Stmt]) -> None:
        self._made_by = made_by
        self._known: dict[Atom, Linear] = {}

    def of(self, atom: Atom) -> Linear:
        if type(atom) is Const and type(atom.value) is int:
            return combined((atom.value, {ONE: 1}))
        if atom not in self._known:
            self._known[atom] = self._of_result(atom)
        return self._known[atom]

    def difference(self, first: Atom, second: Atom) -> Linear:
        return combined((1, self.of(first)), (-1, self.of(second)))

    def _of_result(self, atom: Atom) -> Linear:
        stmt = self._made_by.get(atom)
        match stmt:
            case Stmt(op="addi", args=[left, right]):
                return combined((1, self.of(left)), (1, self.of(right)))
            case Stmt(op="subi", args=[left, right]):
                return self.difference(left, right)
            case Stmt(op="negi", args=[only]):
                return combined((-1, self.of(only)))
            case Stmt(op="muli", args=[Const(value=n), other] | [other, Const(value=n)]):
                return combined((n, self.of(other)))
            case Stmt(op="length", args=[sequence]):
                return {("length", sequence): 1}
        return {atom: 1}
