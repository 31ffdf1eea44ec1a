"""The comparison with differences notices a mistake in each part of differentiation."""

import pytest

from corepl.gradients import loops, rules, slots

import snippets
from differences import subject


def wrong_rule(patch):
    patch.setitem(rules.RULES, "exp", (lambda p, change: p.times(change, p.x),))


def fuses_every_loop(patch):
    patch.setattr(loops, "_hands_on_slots", lambda *_: False)


def sum_has_no_slot(patch):
    def dense_slots(self, code, type_, count):
        first = sound(self, code, type_, count)
        self._summed.discard(type_.find())
        return first

    sound = slots._Slots._dense_slots
    patch.setattr(slots._Slots, "_dense_slots", dense_slots)


def wrong_density(patch):
    def negated(self, code, result, value, slot):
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
def test_a_planted_error_is_caught(monkeypatch, plant, snippet, complaint):
    plant(monkeypatch)
    with subject(snippets.program([snippet]), snippets.DATA, delay="none", prune="off") as model:
        (trace,) = model.living_traces(1)
        with pytest.raises(AssertionError, match=complaint):
            model.check(trace)
