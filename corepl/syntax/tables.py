"""The grammar's LALR tables. Lark makes them; once they are cached it is not even imported."""

import functools
import marshal
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from corepl import paths
from corepl.syntax import builder

GRAMMAR = Path(__file__).with_name("grammar.lark")


class Rule(NamedTuple):
    """A rule of the grammar. `kept` holds the indices of the parts that `build` gets."""

    symbol: str
    size: int
    kept: tuple[int, ...]
    build: Callable[..., Any] | None


class Tables(NamedTuple):
    """The parser's tables.

    In each state a symbol leads to another state, or to `~n` to reduce by rule n.
    """

    actions: list[dict[str, int]]
    rules: list[Rule]
    first_state: int
    last_state: int


@functools.cache
def tables() -> Tables:
    key = paths.digest(GRAMMAR, Path(__file__))
    stored = paths.read_cache("grammar", key)
    if stored is None:
        stored = marshal.dumps(_analyse_grammar())
        paths.write_cache("grammar", stored, key)
    actions, rules, first_state, last_state = marshal.loads(stored)
    bound = [
        Rule(symbol, size, kept, getattr(builder, alias) if alias else None)
        for symbol, size, kept, alias in rules
    ]
    return Tables(actions, bound, first_state, last_state)


def _analyse_grammar() -> tuple[Any, ...]:
    from lark import Lark

    lark = Lark(GRAMMAR.read_text(encoding="utf-8"), parser="lalr", lexer="basic")
    table = lark.parse_interactive("").parser_state.parse_conf.parse_table
    spellings = {terminal.name: terminal.pattern.value for terminal in lark.terminals}
    # Some rules are named after keywords, so theirs are written <name>.
    symbols = spellings | {rule.origin.name: f"<{rule.origin.name}>" for rule in lark.rules}
    numbers = {rule: number for number, rule in enumerate(lark.rules)}
    actions = [
        {
            str(symbols.get(symbol, symbol)): target
            if isinstance(target, int)
            else ~numbers[target]
            for symbol, (_, target) in table.states[state].items()
        }
        for state in range(len(table.states))
    ]
    rules = [
        (
            symbols[rule.origin.name],
            len(rule.expansion),
            tuple(i for i, part in enumerate(rule.expansion) if part.name not in spellings),
            str(rule.alias or ""),
        )
        for rule in lark.rules
    ]
    return actions, rules, table.start_states["start"], table.end_states["start"]
