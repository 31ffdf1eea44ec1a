"""Options that several commands share."""

import argparse
import json
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, redirect_stdout, suppress
from pathlib import Path
from typing import Any

from corepl.api.compiling import CHOICES
from corepl.api.model import in_range
from corepl.files import split_part
from corepl.options import Goal

_COMPILE_HELP = {
    "method": "the inference method",
    "delay": "how conjugate variables are marginalised",
    "prune": "which finite variables are summed out",
    "resample": "where a filter's checkpoints are",
}


def add_compile_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("options that shape the compiled code (each auto by default)")
    for name, choices in CHOICES.items():
        flags = ["-m", "--method"] if name == "method" else [f"--{name}"]
        text = f"{_COMPILE_HELP[name]}: {', '.join(choices)}"
        group.add_argument(*flags, choices=choices, metavar=name.upper(), help=text)


def compile_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """The options for compiling that the user gave."""
    return {name: value for name in CHOICES if (value := getattr(arguments, name)) is not None}


def whole_number(name: str) -> Callable[[str], int]:
    def parse(text: str) -> int:
        try:
            digits, _, zeros = text.lower().partition("e")
            number = int(digits) * int("1" + "0" * _exponent(zeros or "0"))
        except ValueError:
            raise argparse.ArgumentTypeError(f"expected a whole number, found {text!r}") from None
        try:
            return in_range(name, number)
        except ValueError as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return parse


def _exponent(text: str) -> int:
    return range(20).index(int(text))


def fraction(text: str) -> float:
    if not 0 <= float(text) <= 1:
        raise argparse.ArgumentTypeError(f"expected a number from 0 to 1, found {text}")
    return float(text)


def file_ending_in(suffixes: tuple[str, ...]) -> Callable[[str], str]:
    def parse(path: str) -> str:
        if not path.lower().endswith(suffixes):
            raise argparse.ArgumentTypeError(f"{path} must end in {', '.join(suffixes)}")
        return path

    return parse


def positive_number(text: str) -> float:
    if not float(text) > 0:
        raise argparse.ArgumentTypeError(f"expected a positive number, found {text}")
    return float(text)


def add_run_options(parser: argparse.ArgumentParser, runs: str, **particles: Any) -> None:
    """`runs` says in words how many there are by default."""
    add = parser.add_argument_group("with no method named, a run works until").add_argument
    for (name, default), letter, text in zip(
        Goal()._asdict().items(),
        "ENS",
        (
            "the standard error of log Z is at most this",
            "and every number has this many effective samples",
            "or this much time has passed",
        ),
        strict=True,
    ):
        flag, text = "--" + name.replace("_", "-"), f"{text} (default {default})"
        add(flag, type=positive_number, default=default, metavar=letter, help=text)
    add = parser.add_argument_group("options of a run").add_argument
    add("-p", "--particles", metavar="N", **particles)
    for name, letter, text in (
        ("iterations", "N", "filters run by smc-nested and particle MCMC"),
        ("runs", "R", f"independent runs, or chains (default {runs})"),
        ("seed", "S", "fixes the answer, whatever the threads (default: random)"),
        ("threads", "T", "default: every core allowed"),
    ):
        add(f"--{name}", type=whole_number(name), metavar=letter, help=text)
    text = "resample when ESS falls to this share of the particles (default 0.5)"
    add("--resample-frac", type=fraction, default=0.5, metavar="F", help=text)
    text = "binds an external to a file; with no NAME, each key of a JSON object"
    add("--data", action="append", default=[], metavar="[NAME=]FILE", help=text)
    add("--scheduler", metavar="ADDRESS", help="spreads the runs over a Dask cluster")


def _data_entry(text: str) -> dict[str, Any] | str:
    name, equals, value = text.partition("=")
    if not equals or os.path.exists(text):
        return text
    if not os.path.exists(value):
        with suppress(ValueError, RecursionError):
            return {name: json.loads(value)}
        with suppress(ValueError):  # JSON has no .5 or 5.
            return {name: float(value)}
    return {name: Path(os.path.expanduser(value))}


def data_files(arguments: argparse.Namespace) -> list[str]:
    entries = map(_data_entry, arguments.data)
    values = (entry if isinstance(entry, str) else [*entry.values()][0] for entry in entries)
    return [split_part(value)[0] for value in values if isinstance(value, str | Path)]


@contextmanager
def run_settings(arguments: argparse.Namespace) -> Iterator[dict[str, Any]]:
    """Keywords for `Model.run`. Meanwhile, what a model prints is kept out of any JSON."""
    names = ("runs", "seed", "iterations", "threads", "resample_frac", *Goal._fields)
    settings = {name: getattr(arguments, name) for name in names}
    settings["data"] = [_data_entry(text) for text in arguments.data]
    settings["progress"] = sys.stderr.isatty()
    with redirect_stdout(sys.stderr) if arguments.json else nullcontext():
        if arguments.scheduler is None:
            yield settings
        else:
            from corepl.api.cluster import connected

            with connected(arguments.scheduler) as client:
                yield {**settings, "client": client}
