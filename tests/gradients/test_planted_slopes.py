"""The comparison with differences notices a mistake in each part of differentiation."""

from collections.abc import Callable

import pytest

from corepl.core.builder import Builder
from corepl.core.ir import Atom, Var
from corepl.core.types import Type
from corepl.gradients import loops, rules, slots

import snippets
from differences import subject


def wrong_rule(patch: pytest.MonkeyPatch) -> None:
    patch.setitem(rules.RULES, "exp", (lambda p, change: p.times(change, p.x),))


def fuses_every_loop(patch: pytest.MonkeyPatch) -> None:
    patch.setattr(loops, "_hands_on_slots", lambda *_: False)


def sum_has_no_slot(patch: pytest.MonkeyPatch) -> None:
    def dense_slots(self: slots._Slots, code: Builder, type_: Type, count: Atom) -> Var:
        first = sound(self, code, type_, count)
        self._summed.discard(type_.find())
        return first

    sound = slots._Slots._dense_slots
    patch.setattr(slots._Slots, "_dense_slots", dense_slots)


def wrong_density(patch: pytest.MonkeyPatch) -> None:
    def negated(self: slots._Slots, code: Builder, result: Var, value: Atom, slot: Atom) -> None:
        sound(self, code, result, code.op("negf", value), slot)

    sound = slots._Slots._load
    patch.setattr(slots._Slots, "_load", negated)


@pytest.mark.parametrize(
    ("plant", "snippet", "complaint"),
    [
        (wrong_rule, snippets.LOOPS["weighing loop"], "but differences give"),
        (fuses_every_loop, snippets.SEQUENCES["snoc"], "but differences give"),
        (sum_has_no_slot, snippets.SEQUENCES["weights used often"], "but differences give"),
        (wrong_density, snippets.SEQUENCES["slices"], "the log density"),
    ],
    ids=["rule", "loop", "remembered sum", "density"],
)
def test_a_planted_error_is_caught(
    monkeypatch: pytest.MonkeyPatch,
    plant: Callable[[pytest.MonkeyPatch], None],
    snippet: str,
    complaint: str,
) -> None:
    plant(monkeypatch)
    with subject(snippets.program([snippet]), snippets.DATA, delay="none", prune="off") as model:
        (trace,) = model.living_traces(1)
        with pytest.raises(AssertionError, match=complaint):
            model.check(trace)
