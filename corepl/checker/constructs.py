"""The probabilistic constructs and inference methods, and what the language refuses by name."""

import re
from typing import NamedTuple

from corepl.checker.context import Context
from corepl.core.families import FAMILIES, WIENER
from corepl.syntax import tree
from corepl.syntax.wording import alternatives, suggestion


class Form(NamedTuple):
    """The signature of a construct that needs all its arguments.

    Types are as `annotations.signature` reads them.
    """

    parameters: dict[str, str]
    result: str

    def type(self) -> str:
        return " -> ".join(f"({part})" for part in (*self.parameters.values(), self.result))


_DISTRIBUTION = {"distribution": "Dist a"}
CONSTRUCTS = {
    "assume": Form(_DISTRIBUTION, "a"),
    "assumeDrift": Form({**_DISTRIBUTION, "kernel": "a -> Dist a"}, "a"),
    "observe": Form({"value": "a", **_DISTRIBUTION}, "()"),
    "weight": Form({"logWeight": "Float"}, "()"),
    "cancel": Form({"(observe value distribution)": "()"}, "()"),
    "resample": Form({}, "()"),
    "infer": Form({"(Method {...})": "s", "model": "() -> a"}, "Dist a"),
    "expectation": Form({"distribution": "Dist Float"}, "Float"),
    "logObserve": Form({**_DISTRIBUTION, "value": "a"}, "Float"),
    "prune": Form(_DISTRIBUTION, "Prune a"),
    "pruned": Form({"variable": "Prune a"}, "a"),
    "delay": Form(_DISTRIBUTION, "Delay a"),
    "delayed": Form({"variable": "Delay a"}, "a"),
    "diff": Form({"function": "a -> s", "point": "a", "direction": "a"}, "s"),
    "solveode": Form(
        {"(Method {...})": "a", "f": "Float -> s -> s", "(t0, x0)": "(Float, s)", "t1": "Float"},
        "(Float, s)",
    ),
}
# A program may bind these names, and its own meaning then wins.
CALCULUS = frozenset({"diff", "solveode"})
DISTRIBUTIONS = {
    name: Form(dict(list(family.parameters.items())[: family.written]), f"Dist {family.value}")
    for name, family in FAMILIES.items()
} | {WIENER: Form({"()": "()"}, "Dist (Float -> Float)")}
REFUSED = {
    "command": "a model cannot run other programs",
    "SimplePValGraph": "inference methods cannot be user-written",
}

_REWRITES = {"cps": "String", "prune": "Bool"}
_FILTER = {
    "particles": "Int",
    "resample": "String",
    "subsample": "Bool",
    "subsampleSize": "Int",
    **_REWRITES,
}
METHODS = {
    "Default": {"runs": "Int"},
    "Importance": {"particles": "Int", "earlyStop": "Bool", "dynamicDelay": "Bool", **_REWRITES},
    "BPF": {**_FILTER, "resampleFrac": "Float", "dynamicDelay": "Bool"},
    "APF": _FILTER,
    "PIMH": {"particles": "Int", "iterations": "Int", "cps": "String"},
    "NaiveMCMC": {"iterations": "Int"},
    "TraceMCMC": {"iterations": "Int"},
    "NUTS": {"iterations": "Int"},
    "LightweightMCMC": {
        "align": "Bool",
        "cps": "String",
        "driftKernel": "Bool",
        "driftScale": "Float",
        "keepSample": "Int -> Bool",
        "continue": "(() -> s, s -> {weight : Float, priorWeight : Float} -> a -> (s, Bool))",
        "temperature": "s -> Float",
        "resampleBehavior": "s -> Int -> (s, ([Bool], Int))",
        "debug": "Unknown",
        "debugAlignment": "Unknown",
    },
}
_STEPS = {"stepSize": "Float", "add": "s -> s -> s", "smul": "Float -> s -> s"}
SOLVERS = {
    **dict.fromkeys(("RK4", "Default", "EF"), _STEPS),
    **dict.fromkeys(("RK4EC", "EFEC"), {**_STEPS, "ok": "s -> s -> Bool"}),
    "EFA": {**_STEPS, "n": "Int"},
}
_CHOICES = {"cps": ("none", "partial", "full"), "resample": ("manual", "likelihood", "align")}


def refuse_if_unsupported(context: Context, use: tree.Name | tree.Upper) -> None:
    if use.name in REFUSED:
        raise context.error(f"`{use.name}` is not supported: {REFUSED[use.name]}", use)


def method_parts(written: tree.Expression) -> tuple[tree.Upper, tree.Record] | None:
    match written:
        case tree.Application(function=tree.Upper() as name, arguments=[tree.Record() as fields]):
            return name, fields
    return None


def method_signature(context: Context, written: tree.Expression) -> tuple[tree.Record, str]:
    """The fields given to a method, and the type of a function from those and the model."""
    record, fields = _method_fields(context, written, METHODS, "BPF {particles = 1000}")
    return record, f"{fields} -> (() -> a) -> Dist a"


def solver_signature(context: Context, written: tree.Expression) -> tuple[tree.Record, str]:
    """The fields given to a method of `solveode`, and its type with those in the method's place."""
    record, fields = _method_fields(context, written, SOLVERS, "RK4 {stepSize = 0.01}")
    text = f"{fields} -> {CONSTRUCTS['solveode'].type().partition(' -> ')[2]}"
    # The defaults of these two work on Floats.
    is_general = {"add", "smul"} <= {field.label for field in record.fields}
    return record, text if is_general else re.sub(r"\bs\b", "Float", text)


def _method_fields(
    context: Context, written: tree.Expression, methods: dict[str, dict[str, str]], example: str
) -> tuple[tree.Record, str]:
    """The record that a method is applied to, and the type that it must have."""
    parts = method_parts(written)
    if parts is None:
        message = f"expected a method written out in place, such as `({example})`"
        raise context.error(message, written)
    method, record = parts
    refuse_if_unsupported(context, method)
    known = methods.get(method.name)
    if known is None:
        advice = suggestion(method.name, methods) or f"; expected {alternatives(list(methods))}"
        raise context.error(f"unknown method `{method.name}`{advice}", method)
    for field in record.fields:
        if field.label not in known:
            advice = suggestion(field.label, known) or f"; expected {alternatives(list(known))}"
            raise context.error(f"`{method.name}` has no field `{field.label}`{advice}", field)
        choices = _CHOICES.get(field.label)
        if choices and isinstance(field.value, tree.Literal) and field.value.value not in choices:
            expected = alternatives([f'"{choice}"' for choice in choices])
            raise context.error(f"expected {expected}", field.value)
    fields = ", ".join(f"{field.label} : {known[field.label]}" for field in record.fields)
    return record, f"{{{fields}}}"
