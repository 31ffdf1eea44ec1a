"""What a pass is, and the hook that checks, times and dumps the program after each one.

A pass is a function of a `Compilation`, whose program is closed Core. It edits or replaces that
program, and returns True if it has left open Core, which is then specialised for it.
"""

import itertools
import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from corepl.core.check import MalformedCore, check
from corepl.core.ir import Program
from corepl.core.listing import listing
from corepl.core.overflow import Risks
from corepl.errors import Span
from corepl.fates import Fate
from corepl.inference.methods import Method, Traced
from corepl.options import CompileOptions
from corepl.specialise import specialise
from corepl.specialise.inference import ModelSettings

_dump_numbers = itertools.count(1)


@dataclass
class Compilation:
    """A model, or a plain program that may launch models, on its way through the passes."""

    program: Program
    options: CompileOptions
    settings: ModelSettings
    method: Method  # a pass replaces `AUTO`
    uses_infer: bool = False
    is_launched: bool = False  # by an `infer`
    is_nested: bool = False  # launched by another model, perhaps on several threads at once

    # What the passes have found.
    fates: list[Fate] = field(default_factory=list)
    risks: Risks = field(default_factory=lambda: Risks({}, set()))
    delays_statically: bool = False
    has_parameters: bool = False
    has_written_parameters: bool = False
    samples: bool = False  # whether any draw is left that is neither delayed nor pruned
    simulates_from_parameters: bool = False
    weighs_draws: bool = False
    samples_labels: bool = False
    prunes_switch: bool = False  # an unmarked variable outside every loop and branch
    traced: Traced = field(init=False)  # the method's, until a pass knows better
    differentiates: bool = False
    is_smooth: bool = False  # whether it has a gradient in every choice that is traced
    sites: list[Span | None] = field(default_factory=list)  # of the traced draws, by number
    holders: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.traced = self.method.traced


class Pass(NamedTuple):
    """A row of the list of passes: a function, and the compilations that it is for."""

    run: Callable[[Compilation], bool]
    applies: Callable[[Compilation], bool] = lambda _: True

    @property
    def name(self) -> str:
        return self.run.__name__.lstrip("_")


def run_passes(passes: Iterable[Pass], compilation: Compilation) -> None:
    """Runs those that apply. `COREPL_TIMES`, `COREPL_DUMP` and `COREPL_CHECK` watch them."""
    dumped = _dump("start", compilation.program, "")
    for each in passes:
        if not each.applies(compilation):
            continue
        try:
            with timed(each.name):
                if left_open := each.run(compilation):
                    compilation.program = specialise(compilation.program)
            dumped = _dump(each.name, compilation.program, dumped)
            # The specialiser checks what it writes.
            if not left_open and os.environ.get("COREPL_CHECK"):
                check(compilation.program)
        except MalformedCore as fault:
            raise MalformedCore(f"after the pass `{each.name}`: {fault}") from fault


@contextmanager
def timed(name: str) -> Iterator[None]:
    """Prints the processor time of a stage of compiling, if `COREPL_TIMES` is set."""
    started = time.thread_time()
    yield
    if os.environ.get("COREPL_TIMES"):
        print(f"{(time.thread_time() - started) * 1000:8.1f} ms  {name}", file=sys.stderr)


def _dump(name: str, program: Program, previous: str) -> str:
    """Writes the program's listing into `COREPL_DUMP` unless it is `previous`, and returns it."""
    if not (folder := os.environ.get("COREPL_DUMP")):
        return ""
    text = listing(program)
    if text != previous:
        Path(folder).mkdir(parents=True, exist_ok=True)
        Path(folder, f"{next(_dump_numbers):03}-{name}.core").write_text(text, "utf-8")
    return text
