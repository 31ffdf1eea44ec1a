"""Phrases shared by the messages about a program."""

from collections.abc import Iterable, Sequence

from corepl.errors import nearest


def suggestion(wrong: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name, or "" if no known one is near it."""
    near = nearest(wrong, known, likeness=0.7)
    return f"; did you mean `{near}`?" if near else ""


def alternatives(choices: Sequence[str]) -> str:
    *others, last = choices
    return f"{', '.join(others)} or {last}" if others else last


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"
