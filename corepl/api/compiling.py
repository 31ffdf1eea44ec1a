"""From source or a compiled file to a `Model`."""

import os
import time
from typing import TYPE_CHECKING, Any

from corepl import files
from corepl.api import building
from corepl.api.model import Model
from corepl.errors import CompileError, Source, UsageError
from corepl.files import PathLike
from corepl.inference.methods import METHODS
from corepl.options import DELAYS, PRUNINGS, RESAMPLINGS, CompileOptions
from corepl.runtime import artifact
from corepl.runtime.artifact import Recipe

if TYPE_CHECKING:
    from corepl.fates import Explanation, Fate

CHOICES = {"method": tuple(METHODS), "delay": DELAYS, "prune": PRUNINGS, "resample": RESAMPLINGS}
LONGEST_READ = 64_000_000  # the parser's limit is lower; this one stops an endless stream
EMITTED = ("transformed", "network", "llvm")


def _choose(name: str, value: object, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(choices)}, not {value!r}")


def _checked(options: CompileOptions) -> CompileOptions:
    for name, choices in CHOICES.items():
        _choose(name, getattr(options, name), choices)
    return options


def _source(path: PathLike) -> Source:
    if artifact.is_artifact(path):
        raise CompileError(f"{path}: this is a compiled model; its source is needed here")
    return Source(os.fspath(path), files.read_text(path, LONGEST_READ))


def _build(main: Source, options: CompileOptions, on_disk: bool) -> Model:
    started = time.perf_counter()
    sources, image = building.build(main, options)
    recipe = Recipe(sources, options, os.getcwd(), on_disk)
    return Model(recipe, image, time.perf_counter() - started)


def compile(
    path: PathLike,
    *,
    method: str = "auto",
    delay: str = "auto",
    prune: str = "auto",
    resample: str = "auto",
    test: bool = False,
) -> Model:
    """Compiles a file to native code, or takes it from the cache."""
    options = _checked(CompileOptions(method, delay, prune, resample, test))
    return _build(_source(path), options, on_disk=True)


def compile_source(
    text: str,
    *,
    method: str = "auto",
    delay: str = "auto",
    prune: str = "auto",
    resample: str = "auto",
    test: bool = False,
    path: str = "<model>",
) -> Model:
    """Compiles source text, as `compile` does a file.

    Errors name `path`, and includes are sought beside it.
    """
    options = _checked(CompileOptions(method, delay, prune, resample, test))
    return _build(Source(path, text), options, on_disk=False)


def load(path: PathLike) -> Model:
    """Reads a compiled file. One out of date is built again, and `Model.rebuilt` says why."""
    started = time.perf_counter()
    found = artifact.read(path)
    recipe = found.recipe
    if changed := recipe.changed_file():
        main = recipe.sources[0]
        if recipe.main_on_disk:
            main = _source(os.path.relpath(recipe.path_of(main)))
        else:
            main = main._replace(path=recipe.path_of(main))
        model = _build(main, recipe.options, recipe.main_on_disk)
        model.rebuilt = f"{changed} has changed since it was compiled"
    else:
        model = Model.revived(found)
    model.compile_seconds = time.perf_counter() - started
    return model


def compile_or_load(path: PathLike, options: dict[str, Any]) -> Model:
    """Compiles a source file, or loads a compiled one.

    `options` are those of `compile` that the user chose.
    """
    if not os.fspath(path).endswith(".cpl") and not artifact.is_artifact(path):
        return compile(path, **options)
    model = load(path)
    for name, wanted in options.items():
        built = getattr(model.recipe.options, name)
        if wanted != built and (name, wanted) != ("method", model.method):
            problem = f"{path} was compiled with --{name} {built}"
            raise UsageError(f"{problem}; run the source, or compile it again")
    return model


def warnings_on_loading(path: PathLike, model: Model) -> list[str]:
    warning = f"{path} was not used, as {model.rebuilt}; the model was compiled afresh."
    return [warning] if model.rebuilt else []


def check(path: PathLike, *, test: bool = False) -> None:
    """Parses and type-checks a file, raising at a fault. With `test`, also runs its `utest`s."""
    if test:
        compile(path, test=True).run()
    else:
        building.parsed(_source(path))


def source_files(path: PathLike) -> list[str]:
    """The model's file, and those of the user's that it includes."""
    return [source.path for source in building.parsed(_source(path)).sources]


def emit(path: PathLike, what: str, **options: str) -> str:
    """The model after its rewrites ("transformed"), as DOT ("network") or as IR ("llvm")."""
    from corepl import compiler

    _choose("what", what, EMITTED)
    return compiler.emit(building.parsed(_source(path)), _named(options), what)


def explain(path: PathLike, **options: str) -> "list[Fate]":
    """What becomes of each random variable under these options of `compile`, and why."""
    return explanation(path, **options).fates


def explanation(path: PathLike, **options: str) -> "Explanation":
    """That, and whatever keeps the model from having a gradient."""
    from corepl import compiler

    return compiler.explain(building.parsed(_source(path)), _named(options))


def _named(options: dict[str, str]) -> CompileOptions:
    named = CompileOptions(
        **options,
        test=False,
        traces_all=False,
        weights_only=False,
        draws_switches=False,
        may_differentiate=True,
    )
    return _checked(named)
