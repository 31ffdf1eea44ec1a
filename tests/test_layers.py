"""Imports point one way."""

import ast
from graphlib import CycleError, TopologicalSorter

import pytest

from corepl.paths import PACKAGE

LAYERS = """version errors options extras files paths resources threads core fates syntax checker
frontend runtime data results inference specialise passes gradients holders delay prune pipeline
backend linking compiler networks api __init__ cli __main__""".split()


def module_name(file):
    return ".".join(file.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(
        ".__init__"
    )


MODULES = {module_name(file): file for file in PACKAGE.rglob("*.py")}


def imported_modules(file):
    """Those of corepl, wherever the import stands: in a function, or under TYPE_CHECKING."""
    for node in ast.walk(ast.parse(file.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names if alias.name in MODULES)
        elif isinstance(node, ast.ImportFrom) and node.module in MODULES:
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in MODULES else node.module for name in names)


def imported_layers(file):
    return {(name + ".__init__").split(".")[1] for name in imported_modules(file)}


@pytest.mark.parametrize("path", sorted(PACKAGE.glob("[!_]*")), ids=lambda path: path.name)
def test_a_stage_imports_only_earlier_ones(path):
    for file in [path] if path.suffix == ".py" else path.rglob("*.py"):
        allowed = LAYERS[: LAYERS.index(path.stem) + 1]
        assert imported_layers(file) <= set(allowed), file


def test_no_modules_import_each_other_in_a_circle():
    graph = {name: set(imported_modules(file)) for name, file in MODULES.items()}
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        pytest.fail(" is imported by ".join(error.args[1]))


def test_results_know_nothing_of_the_compiler():
    allowed = {*LAYERS[: LAYERS.index("runtime") + 1], "data", "results"}
    for file in (PACKAGE / "results").glob("*.py"):
        assert imported_layers(file) <= allowed, file
