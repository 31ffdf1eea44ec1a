"""Compiles a model to one file of native code, or shows what the compiler makes of it."""

import argparse
import os
import sys

from corepl import files
from corepl.api import compiling
from corepl.cli import arguments as shared
from corepl.cli import output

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
    path = arguments.output or (None if arguments.emit else DEFAULT_OUTPUT)
    output.check([path], [arguments.model])
    if not arguments.emit:
        model = compiling.compile(arguments.model, **options)
        output.check([path], model.files)
        model.save(path or DEFAULT_OUTPUT)
        return 0
    if path and os.path.exists(path):
        output.check([path], compiling.source_files(arguments.model))
    text = compiling.emit(arguments.model, arguments.emit, **options).rstrip("\n") + "\n"
    if path is None:
        sys.stdout.write(text)
    else:
        files.write_text(path, [text])
    return 0
