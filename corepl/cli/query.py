"""Answers exact queries of a discrete Bayesian network file."""

import argparse
import json
import math
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from corepl.errors import DataError, printable
from corepl.networks.choices import ALGORITHMS, HEURISTICS

if TYPE_CHECKING:
    from corepl.networks import Answer, Network

_BAR_WIDTH = 30
_WIDEST_COLUMN = 32


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "network",
        type=Path,
        metavar="NETWORK",
        help="a BIF, Hugin NET, XMLBIF, XDSL or UAI file, gzipped or not",
    )
    parser.add_argument(
        "-e",
        "--evidence",
        action="append",
        default=[],
        type=_setting,
        metavar="VARIABLE=STATE",
        help="an observation; repeat for more",
    )
    parser.add_argument(
        "--cases",
        type=Path,
        metavar="FILE",
        help="answer each object of a JSON list of evidence objects, or a UAI .evid file",
    )
    parser.add_argument(
        "--algorithm",
        choices=ALGORITHMS,
        default=ALGORITHMS[0],
        help="Simple or Lazy Propagation (default: %(default)s)",
    )
    parser.add_argument(
        "--heuristic",
        choices=HEURISTICS,
        default=HEURISTICS[0],
        metavar="H",
        help="the order of Simple Propagation's sums: %(choices)s (default: %(default)s)",
    )
    parser.add_argument(
        "--memory-limit",
        type=_gigabytes,
        metavar="GB",
        help="refuse a query that needs more (default: most of the available memory)",
    )
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")


def main(arguments: argparse.Namespace) -> int:
    from corepl.networks import read_network
    from corepl.networks.evidence import combine, read_cases, split_setting

    network = read_network(arguments.network)
    if sys.stderr.isatty():
        from corepl.networks.notice import announce_compilation

        announce_compilation(sys.stderr)
    given = [split_setting(setting, network.states) for setting in arguments.evidence]

    def answer(case: list[tuple[str, object]]) -> "Answer":
        return network.query(
            combine([*given, *case]),
            arguments.algorithm,
            arguments.heuristic,
            memory_limit=arguments.memory_limit,
        )

    if arguments.cases is None:
        only = answer([])
        print(json.dumps(_as_json(network, only)) if arguments.json else _as_table(only))
        return 0
    answers = []
    for number, case in enumerate(read_cases(arguments.cases), start=1):
        try:
            answers.append(answer(case))
        except DataError as error:
            raise DataError(f"{arguments.cases}, case {number}: {error.message}") from None
    if arguments.json:
        print(json.dumps([_as_json(network, each) for each in answers]))
    else:
        print("\n\n".join(f"Case {n}: {_as_table(each)}" for n, each in enumerate(answers, 1)))
    return 0


def _setting(text: str) -> str:
    if "=" not in text:
        raise argparse.ArgumentTypeError(f"expected VARIABLE=STATE, but found {text!r}")
    return text


def _gigabytes(text: str) -> float:
    try:
        amount = float(text)
    except ValueError:
        amount = math.nan
    if not amount > 0:
        raise argparse.ArgumentTypeError(f"expected a positive number, but found {text!r}")
    return amount * 1e9


def _as_json(network: "Network", answer: "Answer") -> dict[str, object]:
    partition = {} if network.is_bayesian else {"log_partition": network.log_partition}
    return {"format": 1, **answer._asdict(), **partition}


def _as_table(answer: "Answer") -> str:
    rows = [
        ("" if position else printable(variable), printable(state), probability)
        for variable, marginal in answer.marginals.items()
        for position, (state, probability) in enumerate(marginal.items())
    ]
    name_width = min(_WIDEST_COLUMN, max((len(name) for name, _, _ in rows), default=0))
    state_width = min(_WIDEST_COLUMN, max((len(state) for _, state, _ in rows), default=0))
    lines = [f"log P(evidence) = {answer.log_evidence:.6f}", ""]
    for name, state, probability in rows:
        # A small chance must not read as none.
        number = f"{probability:.0e}" if 0 < probability < 5e-5 else f"{probability:.4f}"
        bar = "\N{FULL BLOCK}" * round(probability * _BAR_WIDTH)
        lines.append(f"{name:{name_width}}  {state:{state_width}}  {number:>6}  {bar}".rstrip())
    return "\n".join(lines).rstrip()
