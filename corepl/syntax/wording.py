"""Phrases shared by the messages about a program."""

from collections.abc import Iterable, Sequence


def suggestion(wrong: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name, or "" if no known one is near it."""
    import difflib

    folded = {name.casefold(): name for name in known}
    near = difflib.get_close_matches(wrong[:100].casefold(), folded, n=1, cutoff=0.7)
    return f"; did you mean `{folded[near[0]]}`?" if near else ""


def alternatives(choices: Sequence[str]) -> str:
    *others, last = choices
    return f"{', '.join(others)} or {last}" if others else last


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"
