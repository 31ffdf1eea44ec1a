"""Compiles a model to one file of native code, or shows what the compiler makes of it."""

import argparse
import sys

from corepl import files
from corepl.api import compiling
from corepl.cli import arguments as shared

DEFAULT_OUTPUT = "out.cpl"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL.mc")
    text = f"default: {DEFAULT_OUTPUT}, or standard output with --emit"
    parser.add_argument("-o", "--output", metavar="FILE", help=text)
    text = "prints the rewritten model, its Bayesian network as DOT, or its LLVM IR"
    parser.add_argument("--emit", choices=compiling.EMITTED, help=text)
    shared.add_compile_options(parser)


def main(arguments: argparse.Namespace) -> int:
    options = shared.compile_options(arguments)
    output = arguments.output or (None if arguments.emit else DEFAULT_OUTPUT)
    shared.check_outputs([output], [arguments.model])
    if not arguments.emit:
        model = compiling.compile(arguments.model, **options)
        shared.check_outputs([output], [source.path for source in model.recipe.sources])
        model.save(output or DEFAULT_OUTPUT)
        return 0
    text = compiling.emit(arguments.model, arguments.emit, **options).rstrip("\n") + "\n"
    if output is None:
        sys.stdout.write(text)
    else:
        files.write_text(output, [text])
    return 0
