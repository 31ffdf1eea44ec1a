"""Parses and type-checks models, and with --test runs their utests."""

import argparse
import sys

from corepl.api import compiling
from corepl.cli import output
from corepl.errors import CoreplError, printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("models", nargs="+", metavar="MODEL.mc")
    parser.add_argument("--test", action="store_true", help="also runs each utest")


def main(arguments: argparse.Namespace) -> int:
    status = 0
    for path in arguments.models:
        try:
            compiling.check(path, test=arguments.test)
        except CoreplError as error:
            sys.stdout.flush()
            output.tell(str(error))
            status = 1
        except SystemExit as ending:  # the program's own `exit`
            print(f"{printable(path)}: exited with status {ending.code}")
            status = status or int(ending.code or 0)
        else:
            print(f"{printable(path)}: ok")
    return status
