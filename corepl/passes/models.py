"""Takes the models of `infer` out of a program, to be compiled as programs, and puts them back."""

from collections.abc import Callable
from dataclasses import dataclass

from corepl.core.builder import Builder, rewrite
from corepl.core.effects import Effects
from corepl.core.graph import begin_of
from corepl.core.ir import Block, Const, External, Function, Global, Program, Stmt, Var, walk
from corepl.core.primitives import CHECKPOINT, WEIGHT
from corepl.core.types import Type, tuple_type
from corepl.errors import CompileError
from corepl.options import CompileOptions
from corepl.specialise import specialise
from corepl.specialise.inference import Model, ModelSettings

_ONLY_IN_MODELS = ("observe", "weight", "cancel", "resample")


@dataclass(eq=False)
class Detached:
    """Stands in for a model, so that no pass on its caller reaches it."""

    settings: ModelSettings
    launched: Type
    captured: External  # the model's program reads what it captures as data
    program: Program
    is_nested: bool = False  # whether a model may launch it, perhaps on several threads at once

    def options(self, outer: CompileOptions) -> CompileOptions:
        settings, delay, prune = self.settings, outer.delay, outer.prune
        if settings.dynamic_delay is not None:
            toward = {"none": "dynamic", "static": "auto"}
            away = {"dynamic": "none", "auto": "static"}
            delay = (toward if settings.dynamic_delay else away).get(delay, delay)
        if settings.prune is not None:
            prune = {"off": "marked"}.get(prune, prune) if settings.prune else "off"
        if settings.shows_weights:
            # A temperature and `continue` mean the model's own weight, which these would change.
            delay, prune = "none", "marked" if prune == "auto" else prune
        return CompileOptions(settings.method, delay, prune, settings.resample or outer.resample)


def _library(name: str) -> Global:
    return Global("internal/inference/infer.mc", name)


def launches(program: Program) -> list[Stmt]:
    return [stmt for body in program.bodies() for stmt in walk(body) if stmt.op == "launch"]


def detach_models(program: Program) -> list[Detached]:
    """Each gets its own copy of the functions that it calls."""
    models: dict[Model, Detached] = {}
    for stmt in launches(program):
        if stmt.attr not in models:
            models[stmt.attr] = _as_program(stmt.attr, program)
        stmt.attr = models[stmt.attr]
    for model in models.values():
        model.program = specialise(model.program)
        _check_callbacks(model.program)
        for stmt in launches(model.program):
            stmt.attr.is_nested = True
    return list(models.values())


def _check_callbacks(program: Program) -> None:
    """A particle cannot be resampled while a chain that it started is under way."""
    effects = Effects(program)
    for stmt in (stmt for body in program.bodies() for stmt in walk(body) if stmt.op == "call"):
        if stmt.attr.name == "follow chain" and effects.of(stmt) & (WEIGHT | CHECKPOINT):
            message = "the functions in the fields of `LightweightMCMC` cannot weigh or resample"
            raise CompileError(message, stmt.span)


def _as_program(model: Model, outer: Program) -> Detached:
    body, code = model.body, Builder(None)
    captured = External("captured", tuple_type([param.type for param in body.params]), None)
    record = code.op("external", attr=captured)
    code.bind(
        body.params, [code.op("project", record, attr=str(i)) for i in range(len(body.params))]
    )
    main = Block([], [*code.stmts, Stmt("begin", [], []), *body.stmts], body.results)
    program = Program(main, outer.library, outer.externals)
    return Detached(model.settings, model.launched, captured, program)


def forbid_weights(program: Program) -> Program:
    """Outside every model there is nothing to weigh."""

    def replace(stmt: Stmt) -> list[Stmt] | None:
        if stmt.op not in _ONLY_IN_MODELS:
            return None
        message = f"`{stmt.op}` ran outside a model; in this program it belongs inside an `infer`"
        return [Stmt("fail", [], [Const(message)], None, (), stmt.span)]

    rewrite(program, replace)
    return specialise(program)


def keep_dead_runs(program: Program) -> Program:
    """Makes the weight part of the result, so that a run goes on when it reaches zero."""
    main, code = program.main, Builder(None)
    start = 1 + begin_of(main)
    model = code.op("lambda", attr="", blocks=[Block([Var()], main.stmts[start:], main.results)])
    main.results = [code.apply(_library("withWeight"), model)]
    main.stmts[start:] = code.stmts
    return specialise(program)


def attach_models(program: Program, prepare: Callable[[Detached], tuple[Program, int]]) -> None:
    """`prepare` gives a model as open Core that launches it, and its number of traced sites."""
    launchers: dict[Detached, Function] = {}
    while found := launches(program):
        for stmt in found:
            model = stmt.attr
            if model not in launchers:
                launchers[model] = _launcher(model, *prepare(model), len(stmt.args))
            stmt.op, stmt.attr = "call", launchers[model]


def _launcher(model: Detached, program: Program, sites: int, count: int) -> Function:
    params, code = [Var() for _ in range(count)], Builder(None)
    record = code.tuple(params)
    for stmt in walk(program.main):
        if stmt.attr is model.captured:
            stmt.op, stmt.args, stmt.attr = "copy", [record], None
    code.stmts += program.main.stmts
    run = code.apply(_library("openRun"), *program.main.results, Const(sites))
    return Function("launch", Block(params, code.stmts, [run]))
