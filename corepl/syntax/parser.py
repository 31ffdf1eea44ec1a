"""Runs the LALR tables over the tokens, without recursion."""

from typing import Any

from corepl.errors import CompileError, Source, Span
from corepl.syntax.complaints import unexpected
from corepl.syntax.lexer import END, tokens
from corepl.syntax.tables import tables
from corepl.syntax.tree import File, Malformed

MAX_SOURCE_SIZE = 16_000_000
# Symbols on the parser's stack. No construct needs more than eight for one level of nesting.
MAX_PENDING = 80_000


def parse(source: Source) -> File:
    if len(source.text) > MAX_SOURCE_SIZE:
        raise too_large(source.path)
    source = Source(source.path, source.text.removeprefix("\ufeff").replace("\r\n", "\n"))
    try:
        return File(source, *_shift_and_reduce(source))
    except Malformed as fault:
        raise CompileError(fault.message, Span(source, fault.start, fault.end)) from None


def too_large(path: str) -> CompileError:
    return CompileError(
        f"{path}: a source file may have at most {MAX_SOURCE_SIZE:,} characters; "
        "declare large data as `external` and read it from a data file"
    )


def _shift_and_reduce(source: Source) -> Any:
    actions, rules, first_state, last_state = tables()
    states = [first_state]
    values: list[Any] = []
    starts: list[int] = []
    previous_end = 0
    for token in tokens(source.text):
        kind, value, start, end = token
        while (action := actions[states[-1]].get(kind)) is not None and action < 0:
            symbol, size, kept, build = rules[~action]
            if size == 1:
                if build is not None:
                    parts = values[-1:] if kept else ()
                    values[-1] = build(starts[-1], previous_end, *parts)
                states[-1] = actions[states[-2]][symbol]
                continue
            base = len(values) - size
            first = starts[base] if size else start
            parts = [values[base + position] for position in kept]
            values[base:] = (build(first, previous_end, *parts) if build else parts[0],)
            starts[base:] = (first,)
            states[base + 1 :] = (actions[states[base]][symbol],)
            if kind == END and states[-1] == last_state:
                return values[0]
        if action is None:
            raise unexpected(source, token, previous_end, states, starts)
        if len(states) > MAX_PENDING:
            message = f"nested too deeply; up to {MAX_PENDING // 8:,} levels always work"
            raise Malformed(message, start, end)
        states.append(action)
        values.append(value)
        starts.append(start)
        previous_end = end
    raise AssertionError("the end of the file is never shifted")
