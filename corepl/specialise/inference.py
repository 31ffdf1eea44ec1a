"""`infer`, `assumeDrift` and empirical distributions, in terms of the library.

An `infer` becomes its method's library function, given a thunk that holds a `launch` statement.
The model is a function of what it captures, which `passes/models.py` then compiles apart.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from corepl.core.families import FAMILIES, family_code
from corepl.core.graph import uses
from corepl.core.ir import Atom, Block, Builtin, Function, Global, Stmt, Var, type_of
from corepl.core.types import FLOAT, INT, ITEM, SCALAR, SEQUENCE, VARIANT, Type, tuple_type
from corepl.core.values import (
    CLOSURE,
    UNIT,
    Node,
    Value,
    constant_text,
    family_constructor,
    make_record,
    make_tuple,
)
from corepl.errors import CompileError
from corepl.inference import methods
from corepl.specialise import shapes
from corepl.specialise.calls import Calls, Copy
from corepl.specialise.code import Code
from corepl.specialise.emitter import Emitter

ARITIES = {"launch": 3, "makeEmpirical": 4, "empiricalParts": 1, "drawUnseen": 1, "assumeDrift": 2}
# How `assumeDrift` keeps a value of each type in a trace.
_DRIFT_FORMS = {
    "Int": "driftingInt",
    "Bool": "driftingBool",
    "Float": "driftingFloat",
    "[Int]": "driftingInts",
    "[Float]": "driftingFloats",
}

# Each method of `infer`: its library function, and the method that its model is compiled for.
_METHODS = {
    "Importance": ("importance", methods.WEIGHTING),
    "BPF": ("bootstrapFilter", methods.BOOTSTRAP),
    "APF": ("aliveFilter", methods.ALIVE),
    "PIMH": ("filterChain", methods.PIMH),
    "NaiveMCMC": ("naiveChain", methods.LIGHTWEIGHT),
    "TraceMCMC": ("cuttingChain", methods.LIGHTWEIGHT),
    "NUTS": ("nutsChain", methods.NUTS),
    "LightweightMCMC": ("lightweightChain", methods.LIGHTWEIGHT),
}
_REFUSED = ("resampleBehavior", "debug", "debugAlignment")
_PLACEMENTS = ("manual", "likelihood", "align")
_NAN = float("nan")


@dataclass(frozen=True)
class ModelSettings:
    """What an `infer` says about compiling its model. None leaves it to the command line."""

    method: str
    resample: str | None = None
    prune: bool | None = None
    dynamic_delay: bool | None = None
    uses_kernels: bool = False
    shows_weights: bool = False  # to a temperature, or to `continue`
    stops_early: bool = True


@dataclass(eq=False, kw_only=True)
class Model(Function):
    settings: ModelSettings
    launched: Type  # a run's handle, and an empty sequence of results


def _infer_library(name: str) -> Global:
    return Global("internal/inference/infer.mc", name)


def trace_library(name: str) -> Global:
    return Global("internal/inference/traced_draws.mc", name)


def _flag(value: Value | None) -> bool | None:
    return value if type(value) is bool else None


def _may_read_weights(continue_: Value | None) -> bool:
    """Whether the second function of the pair may use its second argument."""
    if type(continue_) is not Node:
        return continue_ is not None
    step = continue_.parts[1]
    if type(step) is not Node or type(code := step.tag[0]) is not Code:
        return True
    awaited = code.body.params[len(step.parts) - len(code.captures) :]
    return len(awaited) < 2 or awaited[1] in uses(code.body)


class Inference:
    def __init__(
        self,
        emitter: Emitter,
        calls: Calls,
        apply: Callable[[Value, Sequence[Value]], Value],
        library: Callable[[Global], Value],
        default_method: str,
    ) -> None:
        self._emitter, self._calls, self._apply, self._library = emitter, calls, apply, library
        self._default_method = default_method
        self._settings: list[ModelSettings] = []

    def call(self, function: Global, *args: Value) -> Value:
        return self._apply(self._library(function), args)

    def infer(self, stmt: Stmt, model: Value, values: list[Value]) -> Value:
        name, labels = stmt.attr
        given = dict(zip(labels, values, strict=True))
        for label in _REFUSED:
            if label in given:
                raise CompileError(f"the field `{label}` is not supported", stmt.span)
        if name == "Default":
            function, settings, given = self._default(given.get("runs"))
        else:
            function, method = _METHODS[name]
            settings = self._read_settings(method, given)
            if not settings.stops_early:
                function = "patientImportance"
            if name == "PIMH":
                given.setdefault("iterations", 2)
        defaults = self._library(_infer_library("defaults"))
        assert type(defaults) is Node
        fields = make_record(dict(zip(defaults.tag, defaults.parts, strict=True)) | given)
        self._settings.append(settings)
        start = Node(CLOSURE, (Builtin("launch"), None), (len(self._settings) - 1, model))
        return self.call(_infer_library(function), fields, start)

    def _default(self, runs: Value | None) -> tuple[str, ModelSettings, dict[str, Value]]:
        method = methods.METHODS[self._default_method]
        method = method if method.in_infer else methods.AUTO
        if runs is None:
            runs = self.call(_infer_library("defaultRuns"), UNIT)
        given: dict[str, Value] = {"particles": runs, "iterations": runs, **method.infer_fields}
        settings = ModelSettings(method.name, uses_kernels=method.uses_kernels)
        return method.in_infer or "", settings, given

    def _read_settings(self, method: methods.Method, given: dict[str, Value]) -> ModelSettings:
        """None of these changes the target, so one that is not a constant keeps its default."""
        placement = "manual" if method.is_one_filter else None
        if "resample" in given:
            placement = constant_text(given["resample"])
            if placement not in (None, *_PLACEMENTS):
                message = '`resample` must be "manual", "likelihood" or "align"'
                raise CompileError(message, self._emitter.span)
        is_patient = given.get("earlyStop") is False or constant_text(given.get("cps")) == "none"
        return ModelSettings(
            method.name,
            placement,
            prune=_flag(given.get("prune")),
            dynamic_delay=_flag(given.get("dynamicDelay")),
            uses_kernels=given.get("driftKernel") is True,
            shows_weights="temperature" in given or _may_read_weights(given.get("continue")),
            stops_early=not (is_patient and method is methods.WEIGHTING),
        )

    def empirical(self, samples: Value) -> Value:
        maker = Global("internal/distributions/empirical.mc", "empiricalOf")
        return self.call(maker, samples, _NAN, _NAN)

    def builtin(self, name: str, args: list[Value]) -> Value:
        if name == "launch":
            assert type(args[0]) is int
            return self._launch(self._settings[args[0]], args[1])
        if name == "makeEmpirical":
            return Node(VARIANT, family_constructor("Empirical"), (make_tuple(args),))
        distribution, *rest = args
        if type(distribution) is Var:
            return self._calls.dispatch(
                distribution, rest, lambda case, inner: self.builtin(name, [case, *inner])
            )
        assert type(distribution) is Node
        family, parameters = distribution.tag.name, _parts(distribution.parts[0])
        if name == "empiricalParts":
            is_empirical = family == "Empirical"
            samples, _, log_z, acceptance = (
                parameters if is_empirical else (Node(SEQUENCE, None, ()), UNIT, _NAN, _NAN)
            )
            found = {"samples": samples, "logZ": log_z, "acceptance": acceptance}
            return make_record({"isEmpirical": is_empirical, **found})
        if name == "drawUnseen":
            code = self._library(family_code(family))
            assert type(code) is Node
            self._apply(code.parts[code.tag.index("check")], parameters)
            return self._apply(code.parts[code.tag.index("sample")], parameters)
        form = _DRIFT_FORMS.get(FAMILIES[family].value) if family in FAMILIES else None
        if form is None:
            return self._apply(Node(CLOSURE, (Builtin("assume"), None), ()), [distribution])
        return self.call(
            trace_library("assumeWithKernel"), self._library(trace_library(form)), *args
        )

    def _launch(self, settings: ModelSettings, model: Value) -> Value:
        shape, result = shapes.exact(model), Type()
        captured = [self._emitter.reify(leaf) for leaf in shapes.leaves(shape, model)]
        params = [Var("", type_of(atom)) for atom in captured]
        sample = result if settings.stops_early else tuple_type([SCALAR[FLOAT], result])
        launched = tuple_type([SCALAR[INT], Type(SEQUENCE, {ITEM: sample})])
        function = Model("model", Block([], [], []), settings=settings, launched=launched)
        self._calls.define(
            Copy(function, [result]),
            params,
            self._emitter.span,
            lambda: [self._apply(shapes.fill(shape, iter(params)), [UNIT])],
        )
        return self.launch(function, captured, launched)

    def launch(self, model: Any, captured: list[Atom], launched: Type) -> Value:
        return self._emitter.emit("launch", [launched], captured, model)[0]


def _parts(record: Value) -> tuple[Value, ...]:
    assert type(record) is Node
    return record.parts
