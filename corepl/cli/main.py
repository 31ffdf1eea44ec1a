"""Parses the command line, and turns every ending into a message and an exit status."""

import argparse
import gc
import os
import sys
from contextlib import suppress
from importlib import import_module
from typing import NoReturn

import corepl
from corepl.cli import miking
from corepl.cli.output import INTERRUPTED, tell
from corepl.errors import CoreplError, UsageError, printable, refuse_windows

COMMANDS = ("run", "compile", "check", "explain", "compare", "query")
FAULT, PIPE_CLOSED = 1, 141


def build_parser(argv: list[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="corepl", description="Compiles and runs CorePPL models.")
    parser.add_argument("--version", action="version", version=f"corepl {corepl.__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    # Imported only here, where Ctrl-C is caught, and only if needed.
    for name in [name for name in COMMANDS if name in argv[:1]] or COMMANDS:
        module = import_module(f"corepl.cli.{name}")
        summary = module.__doc__
        command = commands.add_parser(name, help=summary, description=summary)
        module.add_arguments(command)
        command.set_defaults(main=module.main, parser=command)
    return parser


def _dispatch(argv: list[str]) -> int:
    try:
        parser = build_parser(argv)
        if argv and argv[0].endswith((".mc", ".cpl")):
            parser.error(f"name a command first, as in: corepl run {argv[0]}")
        arguments, rest = parser.parse_known_args(argv)
        if advice := miking.advice(rest):
            arguments.parser.error(advice)
        if rest:  # argparse stops taking model files at the first option
            arguments = arguments.parser.parse_intermixed_args(argv[1:])
        try:
            status: int = arguments.main(arguments)
        except UsageError as error:
            arguments.parser.error(printable(str(error)))
    except SystemExit as ending:  # argparse's, or that of a model's `exit`
        status = ending.code if isinstance(ending.code, int) else int(ending.code is not None)
    sys.stdout.flush()
    return status


def _complain(message: str) -> int:
    with suppress(OSError):
        sys.stdout.flush()
    with suppress(OSError):
        tell(message)
    return FAULT


def main(argv: list[str]) -> int:
    try:
        refuse_windows()
        return _dispatch(argv)
    except KeyboardInterrupt:
        _complain("interrupted")
        return INTERRUPTED
    except BrokenPipeError:
        return PIPE_CLOSED
    except CoreplError as error:
        return _complain(str(error))
    except MemoryError:
        return _complain("corepl: out of memory; try fewer particles or runs")
    except OSError as error:
        return _complain(f"corepl: {error.filename or 'cannot go on'}: {error.strerror or error}")
    except Exception as error:
        if os.environ.get("COREPL_DEBUG"):
            raise
        return _complain(
            f"corepl: internal error ({type(error).__name__}: {str(error)[:300]}).\n"
            "This is a bug in corepl, not in your model. Set COREPL_DEBUG=1 to see where it arose."
        )


def entry_point() -> NoReturn:
    # OpenBLAS would start threads that spin beside the model's.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Importing and compiling make many objects and little garbage.
    gc.set_threshold(1_000_000)
    for name in "stdout", "stderr":  # either is None if the shell closed it
        setattr(sys, name, getattr(sys, name) or open(os.devnull, "w"))
        getattr(sys, name).reconfigure(errors="backslashreplace")
    status = main(sys.argv[1:])
    with suppress(OSError):
        sys.stderr.flush()
    # Tearing down Python would take time, and flush again a stream that has failed.
    os._exit(status & 0xFF)
