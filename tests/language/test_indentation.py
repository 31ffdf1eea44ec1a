"""A statement indented as if outside the arm that holds it is an error. Other layouts are free."""

import pytest

from corepl.errors import CompileError, Source
from corepl.frontend import load

HEADER = "let c = true let a = () let b = () let here = () mexpr\n"

# Each has the word that swallows `here`.
SWALLOWING = [
    ("else", "if c then a else b;\nhere"),
    ("else", "if c then a else b; -- why\n\n-- and so\nhere; a"),
    ("else", "if c then a else b;\r\nhere"),
    ("else", "if c then a else b\n; here"),
    ("else", "if c then a else b;\n(here)"),
    ("else", "if c then a else (b);\nhere"),
    ("else", "if c then a else b;\nlet here = a in b"),
    ("else", "if c then\n  a\nelse\n  b;\n  b;\nhere"),
    ("else", "if c then\n\ta\nelse\n\tb;\nhere"),
    ("else", "if c\n  then a\n  else b;\nhere"),
    ("else", "if c then a\nelse if c then a\nelse b;\nhere"),
    ("else", "if c then a else if c then a else b;\nhere"),
    ("else", "if c then a else\n  let x = b in\n  x;\nhere"),
    ("else", "if c then a else\n  match (a, b) with (x, _) in\n  x;\nhere"),
    ("else", "if c then a else iter (lam x.\n  x) [a];\nhere"),
    ("else", "if c then a else\n  if c then a else\n  b;\nhere"),
    ("else", 'if c then a else\n  if c then error "no" else\n  b;\nhere'),
    ("else", "iter (lam x. if c then a else b;\n  here) [a]"),
    ("else", "(if c then a else b;\n here)"),
    ("else", "a; if c then a else b;\nhere"),
    ("else", "match Some a with Some x then x else b;\nhere"),
    ("else", "match Some a with Some x then\n  x\nelse\n  b;\nhere"),
    ("else", "if c then a else b;\nhere; 1.0"),
    ("else", "let f = lam x. x + 1 in\nif c then f 1 else f 2;\nhere; f 3"),
    ("else", "let f = lam g. if c then g 1 else g 2;\n        here; g 3 in a"),
    ("case", "switch c\ncase true then a\ncase false then b;\nhere\nend"),
    ("case", "switch c\n  case true then a\n  case false then\n    b;\nhere\nend"),
]
FREE = [
    "(if c then a else b);\nhere",
    "if c then a else (b;\nhere)",
    "if c then a else b; here",
    "if c then a else\nb;\nhere",
    "if c then a else\n(b);\nhere",
    "if c then a else b;\n  here",
    "if c then a else let x = b in\nx;\nhere",
    "if c then a\nelse if c then a else b;\n  here",
    "let x = if c then a\n  else b;\n    here in x",
    "let x = if c then a else\n  b;\n  here in x",
    'if c then error "no" else ();\nhere',
    "match (a, b) with (x, _) in x;\nhere",
    "let f = lam x. a;\n  here in f a",
    "let f =\n  lam x. lam y. a;\n  here\nin f a b",
    'let f = lam x.\n  a;\nprint "x";\n  here in f a',
    "iter (lam x.\n  x;\nhere) [a]",
    "if c then 1 else weight 0.0;\n2",
    "if c then\n  weight 0.0; false\nelse\n  weight 1.0;\ntrue",
    "let f = lam sum.\n  if c then sum else b;\n  (1, 2) in f",
    "match Some 1 with Some x then x\nelse b;\n3",
    "switch c\ncase true then 1\ncase false then b;\n2\nend",
    "let f = lam x.\n        lam y. a;\n  here in f a b",
    "let f = lam x.\na;\nhere in f a",
    "iter\n  (lam x. a;\n  here) [a]",
    "switch c\ncase true then a\ncase false then\nb;\nhere\nend",
]


@pytest.mark.parametrize("word, text", SWALLOWING)
def test_swallowed(word, text):
    with pytest.raises(CompileError, match=f"this is inside the `{word}` on line") as caught:
        load(Source("m.mc", HEADER + text))
    assert "here" in caught.value.place.text


@pytest.mark.parametrize("text", FREE)
def test_free(text):
    assert load(Source("m.mc", HEADER + text)).program.main.results


def test_a_harmless_layout_does_not_hide_another_error():
    with pytest.raises(CompileError, match="`hear`"):
        load(Source("m.mc", HEADER + "if c then 1 else b;\nhear; 2"))
