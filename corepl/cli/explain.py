"""Says what becomes of each random variable, and why."""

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


def main(arguments: argparse.Namespace) -> int:
    fates = compiling.explain(arguments.model, **shared.compile_options(arguments))
    if arguments.json:
        variables = [
            {"name": fate.name, **_position(fate.place), "fate": fate.fate, "reason": fate.reason}
            | {"decided_at": fate.decided_at and _position(fate.decided_at)}
            for fate in fates
        ]
        print(json.dumps({"format": 1, "variables": variables}))
        return 0
    for fate in fates:
        lines = [f"{fate.place}: {fate.name}: {fate.fate}", f"    {fate.reason}"]
        if fate.decided_at and fate.decided_at != fate.place:
            lines.append(f"    {fate.decided_at}: {fate.decided_at.text.strip()[:100]}")
        print(*(printable(line) for line in lines if line.strip()), sep="\n")
    if not fates:
        print("The model has no random variables.")
    return 0
