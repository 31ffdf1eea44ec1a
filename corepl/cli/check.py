"""Parses and type-checks models, and with --test runs their utests."""

import argparse

from corepl.api import compiling
from corepl.errors import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("models", nargs="+", metavar="MODEL.mc")
    parser.add_argument("--test", action="store_true", help="also runs each utest")


def main(arguments: argparse.Namespace) -> int:
    for path in arguments.models:
        compiling.check(path, test=arguments.test)
        print(f"{printable(path)}: ok")
    return 0
