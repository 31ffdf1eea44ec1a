"""What `explain` and `mcmc-nuts` say of a model that has no gradient."""

from collections.abc import Callable
from typing import Any

import pytest

Command = Callable[..., Any]
Write = Callable[[str, str], str]

SMOOTH = "mexpr\nlet m = assume (Gaussian 0.0 1.0) in\nobserve 0.5 (Cauchy m 1.0); m"
UNTRACED = """include "ext/dist-ext.mc"
mexpr
let m = assume (Gaussian 0.0 1.0) in
let noise = gaussianSample 0.0 1.0 in
observe 0.5 (Cauchy (m + noise) 1.0); m"""
WEIGHED = """include "internal/machine.mc"
mexpr
let m = assume (Gaussian 0.0 1.0) in
weight (0.5 * weighed (lam. observe 0.5 (Cauchy (m + assume (Laplace 0.0 1.0)) 1.0))); m"""
NESTED = """mexpr
infer (Importance {particles = 10}) (lam.
  let m = assume (Gaussian 0.0 1.0) in
  let inner = infer (Importance {particles = 10}) (lam. assume (Gaussian m 1.0)) in
  observe 0.5 (Cauchy (expectation inner) 1.0); m);
()"""
NOT_DRAWN = "the weight depends on random numbers that no `assume` draws"


def test_explain_says_that_a_model_has_a_gradient(cli: Command, write: Write) -> None:
    model = write("m.mc", SMOOTH)
    assert cli("explain", model).out.endswith("has a gradient in its continuous draws.\n")
    found = cli("explain", model, "--json").json
    assert (found["format"], found["gradient_obstacles"]) == (1, [])
    assert [variable["name"] for variable in found["variables"]] == ["m"]


@pytest.mark.parametrize(
    ("text", "column", "reason"),
    [
        (UNTRACED, 13, NOT_DRAWN),
        (WEIGHED, 15, "it draws inside `weighed`"),
        (NESTED, 15, "the weight depends on an `infer`"),
    ],
    ids=["untraced", "weighed", "nested"],
)
def test_explain_names_the_line_that_has_no_gradient(
    cli: Command, write: Write, text: str, column: int, reason: str
) -> None:
    model, line = write("m.mc", text), text.splitlines()[3].strip()
    out = cli("explain", model).out
    assert out.endswith(f"The model has no gradient, as {reason}.\n    m.mc:4:{column}: {line}\n")
    assert out.count("gradient") == 1
    assert cli("explain", model, "--json").json["gradient_obstacles"] == [
        {"at": {"file": "m.mc", "line": 4, "column": column}, "reason": reason}
    ]


def test_explain_names_an_array_that_is_filled_by_chance(cli: Command, write: Write) -> None:
    cells = """include "ext/arr-ext.mc"
        include "ext/dist-ext.mc"
        let cells = arrMake 30 0.0
        let filled = repeati (lam i. arrSetExn cells i (gaussianSample 0.0 1.0)) 30"""
    write("cells.mc", cells)
    text = """include "cells.mc"
        mexpr
        let m = assume (Gaussian 0.0 1.0) in
        repeati (lam i. arrSetExn cells i (m * arrGetExn cells (29 - i))) 30;
        observe 0.5 (Cauchy (arrGetExn cells 3) 1.0)"""
    (found,) = cli("explain", write("m.mc", text), "--json").json["gradient_obstacles"]
    assert found["at"]["file"].endswith("cells.mc") and found["at"]["line"] == 4
    assert "filled by chance" in found["reason"]


def test_random_numbers_that_only_the_result_needs_are_no_obstacle(
    cli: Command, write: Write
) -> None:
    text = UNTRACED.replace("(m + noise) 1.0); m", "m 1.0); m + noise")
    assert cli("explain", write("m.mc", text), "--json").json["gradient_obstacles"] == []


def test_nuts_refuses_at_the_same_line(
    cli: Command, write: Write, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.delenv("COREPL_DEBUG")
    outcome = cli("run", write("m.mc", UNTRACED), "-m", "mcmc-nuts")
    assert outcome.status != 0
    assert f"m.mc:4:13: this model has no gradient, as {NOT_DRAWN}" in outcome.err
