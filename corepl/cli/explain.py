"""Says what becomes of each random variable and why, and whether there is a gradient."""

import argparse
import json

from corepl.api import compiling
from corepl.cli import arguments as shared
from corepl.errors import Place, printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL.mc")
    parser.add_argument("--json", action="store_true", help="prints one JSON object")
    shared.add_compile_options(parser)


def _position(place: Place) -> dict[str, str | int]:
    return {"file": place.path, "line": place.line, "column": place.column}


def _quoted(place: Place) -> str:
    return f"    {place}: {place.text.strip()[:100]}"


def _show(lines: list[str]) -> None:
    print(*(printable(line) for line in lines if line.strip()), sep="\n")


def main(arguments: argparse.Namespace) -> int:
    fates, obstacles = compiling.explanation(arguments.model, **shared.compile_options(arguments))
    if arguments.json:
        variables = [
            {"name": fate.name, **_position(fate.place), "fate": fate.fate, "reason": fate.reason}
            | {"decided_at": fate.decided_at and _position(fate.decided_at)}
            for fate in fates
        ]
        found = [{"at": at and _position(at), "reason": reason} for at, reason in obstacles]
        print(json.dumps({"format": 1, "variables": variables, "gradient_obstacles": found}))
        return 0
    for fate in fates:
        lines = [f"{fate.place}: {fate.name}: {fate.fate}", f"    {fate.reason}"]
        if fate.decided_at and fate.decided_at != fate.place:
            lines.append(_quoted(fate.decided_at))
        _show(lines)
    for at, reason in obstacles:
        _show([f"The model has no gradient, as {reason}.", _quoted(at) if at else ""])
    if not fates:
        print("The model has no random variables.")
    elif not obstacles:
        print("The model has a gradient in its continuous draws.")
    return 0
