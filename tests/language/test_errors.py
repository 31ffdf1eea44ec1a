"""Wrong programs and what they are told."""

from pathlib import Path

import pytest

from corepl.errors import CompileError, Source
from corepl.frontend import load
from corepl.syntax.parser import MAX_SOURCE_SIZE

TABLE = Path(__file__).with_name("wrong_programs.txt").read_text(encoding="utf-8")


def complaint(text):
    with pytest.raises(CompileError) as caught:
        load(Source("m.mc", text))
    return str(caught.value)


@pytest.mark.parametrize("entry", TABLE.strip().split("\n\n"), ids=lambda entry: entry[:40])
def test_wrong_program(entry):
    text, message = entry.split("\n=> ")
    assert complaint(text).splitlines()[0] == f"m.mc:{message}"


def test_excerpt_is_the_same_with_a_byte_order_mark_and_crlf():
    text = "mexpr\nlet x = 1.0 in\naddf x true\n"
    expected = "m.mc:3:8: expected Float, found Bool\n 3 | addf x true\n   |        ^^^^"
    assert complaint(text) == expected
    assert complaint("\ufeff" + text.replace("\n", "\r\n")) == expected


def test_limits():
    assert "at most 16,000,000 characters" in complaint(" " * (MAX_SOURCE_SIZE + 1))
    assert "nested too deeply" in complaint("mexpr " + "(" * 1_000_000)
    doubling = "".join(f"let f{i + 1} = lam x. f{i} (f{i} x)\n" for i in range(40))
    assert "more than 20,000 parts" in complaint("let f0 = lam x. (x, x)\n" + doubling)
    nested = "type T a con C : all a. T (a, a) -> T a external x : T Int"
    assert "at most 20,000 parts" in complaint(nested)
