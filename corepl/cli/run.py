"""Runs inference on a model, compiling it first if need be."""

import argparse
import itertools
import json
import os
import sys
from functools import partial
from typing import TYPE_CHECKING

from corepl.api import compiling
from corepl.api.model import PARTICLES, Model
from corepl.cli import arguments as shared
from corepl.cli import output
from corepl.cli.compile import DEFAULT_OUTPUT
from corepl.errors import Interrupted, UsageError, printable

if TYPE_CHECKING:
    from corepl.results.result import Result


def add_arguments(parser: argparse.ArgumentParser) -> None:
    text = f"a source or compiled file (default {DEFAULT_OUTPUT})"
    parser.add_argument("model", nargs="?", metavar="MODEL", help=text)
    shared.add_compile_options(parser)
    text = f"particles, or samples of each MCMC chain (default {PARTICLES} for most methods)"
    shared.add_run_options(
        parser, runs="1 for most methods", type=shared.whole_number("particles"), help=text
    )
    group = parser.add_argument_group("output")
    form = group.add_mutually_exclusive_group().add_argument
    form("--json", action="store_true", help="prints one JSON object")
    text = "cppl prints log Z and each sample, as Miking CorePPL does"
    form("--format", choices=("table", "cppl"), help=text)
    form("--checkpoints", action="store_true", help="adds a table of the first run's checkpoints")
    for name, suffixes, text in (
        ("samples", (".csv", ".jsonl", ".nc"), "writes the samples"),
        ("plot", output.PLOT_SUFFIXES, "draws posteriors and diagnostics"),
    ):
        text += f" ({', '.join(suffixes)})"
        kind = shared.file_ending_in(suffixes)
        group.add_argument(f"--{name}", type=kind, metavar="FILE", help=text)
    group.add_argument("--consensus", metavar="FILE", help="writes the consensus tree as Newick")


def _model(arguments: argparse.Namespace) -> Model:
    path, options = arguments.model or DEFAULT_OUTPUT, shared.compile_options(arguments)
    if arguments.model is None and not os.path.exists(path):
        raise UsageError(f"name a model; there is no {DEFAULT_OUTPUT} here")
    model = compiling.compile_or_load(path, options)
    output.warn(compiling.warnings_on_loading(path, model))
    return model


def main(arguments: argparse.Namespace) -> int:
    outputs = [arguments.samples, arguments.plot, arguments.consensus]
    output.check(outputs, [arguments.model or DEFAULT_OUTPUT, *shared.data_files(arguments)])
    model = _model(arguments)
    output.check(outputs, model.files)
    if model.image.is_program:
        if any(outputs):
            raise UsageError("a program that is not a model has no samples to write or draw")
        arguments.json = False
    _check_outputs_suit(arguments, model)
    with shared.run_settings(arguments) as settings:
        try:
            result = model.run(arguments.particles, **settings)
        except Interrupted as interrupt:
            result = interrupt.result
    if not model.image.is_program:
        writers = result.save, result.plot, result.save_consensus
        output.deliver(
            lambda: _print(arguments, result),
            lambda: output.warn(result.warnings),
            *(partial(write, path) for write, path in zip(writers, outputs, strict=True) if path),
        )
    return output.INTERRUPTED if result.interrupted else 0


def _check_outputs_suit(arguments: argparse.Namespace, model: Model) -> None:
    from corepl.runtime.layouts import is_tree, reachable

    layouts = model.image.layouts
    if arguments.consensus:
        if not any(is_tree(layouts, layouts[i]) for i in reachable(layouts, model.image.result)):
            raise UsageError("--consensus needs a model whose result holds a Tree")
    if arguments.samples and arguments.samples.lower().endswith(".nc"):
        from corepl.results.inference_data import require_netcdf

        require_netcdf()


def _print(arguments: argparse.Namespace, result: "Result") -> None:
    if arguments.json:
        print(json.dumps(result.to_json(), allow_nan=False))
    elif arguments.format == "cppl":
        from corepl.results.export import cppl_lines

        lines = cppl_lines(result)
        while batch := "".join(itertools.islice(lines, 4096)):  # the stream may be unbuffered
            sys.stdout.write(printable(batch, kept="\n\t") if sys.stdout.isatty() else batch)
    else:
        from corepl.results.report import checkpoint_report, report

        print(report(result))
        if arguments.checkpoints:
            print(f"\n{checkpoint_report(result)}")
