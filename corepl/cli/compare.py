"""Shows log Z and time side by side, for several variants of a model or several models."""

import argparse
import json

from corepl.api.model import COMPARED_RUNS, PARTICLES
from corepl.cli import arguments as shared
from corepl.cli import output
from corepl.errors import UsageError


def _counts(text: str) -> list[int]:
    return list(map(shared.whole_number("particles"), text.split(",")))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    text = "each model after the first is a further row, with a Bayes factor against the first"
    parser.add_argument("models", nargs="+", metavar="MODEL.mc", help=text)
    text = "the first model's rows: ND, DD and SD (delay, the default); NP and AP (prune); or one"
    parser.add_argument("--over", choices=("delay", "prune", "none"), default="delay", help=text)
    text = "adds the first model's settled log Z, and how far each variant is from it"
    parser.add_argument("--settled", action="store_true", help=text)
    shared.add_compile_options(parser)
    text = f"one or more counts, as in 100,1000 (default {PARTICLES})"
    shared.add_run_options(
        parser, runs=str(COMPARED_RUNS), type=_counts, action="extend", help=text
    )
    add = parser.add_argument_group("output").add_argument
    add("--json", action="store_true", help="prints one JSON object")
    text = f"draws box plots of log Z beside the times ({', '.join(output.PLOT_SUFFIXES)})"
    add("--plot", type=shared.file_ending_in(output.PLOT_SUFFIXES), metavar="FILE", help=text)


def main(arguments: argparse.Namespace) -> int:
    from corepl.api.comparing import compare

    if arguments.runs == 1:
        raise UsageError("compare needs --runs of 2 or more to measure the spread")
    output.check([arguments.plot], arguments.models + shared.data_files(arguments))
    with shared.run_settings(arguments) as settings:
        comparison = compare(
            *arguments.models,
            over=arguments.over,
            particles=arguments.particles,
            settled=arguments.settled,
            **shared.compile_options(arguments),
            **settings,
        )
    shown = json.dumps(comparison.to_json(), allow_nan=False) if arguments.json else comparison
    output.deliver(
        lambda: print(shown),
        lambda: output.warn(comparison.warnings),
        lambda: arguments.plot and comparison.plot(arguments.plot),
    )
    return output.INTERRUPTED if comparison.interrupted else 0
