"""The probabilistic constructs and inference methods, and what the language refuses by name."""

from typing import NamedTuple

from corepl.checker.context import Context
from corepl.core.families import FAMILIES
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
}
DISTRIBUTIONS = {
    name: Form(dict(list(family.parameters.items())[: family.written]), f"Dist {family.value}")
    for name, family in FAMILIES.items()
}
REFUSED = {
    "command": "a model cannot run other programs",
    "diff": "there is no automatic differentiation",
    "solveode": "there are no ODE solvers",
    "Wiener": "draw a path's increments from `Gaussian`",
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
    parts = method_parts(written)
    if parts is None:
        message = "expected a method written out in place, such as `(BPF {particles = 1000})`"
        raise context.error(message, written)
    method, record = parts
    refuse_if_unsupported(context, method)
    known = METHODS.get(method.name)
    if known is None:
        advice = suggestion(method.name, METHODS) or f"; expected {alternatives(list(METHODS))}"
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
    return record, f"{{{fields}}} -> (() -> a) -> Dist a"
