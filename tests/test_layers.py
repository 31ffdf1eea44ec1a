"""Imports point one way."""

import ast

import pytest

from corepl.paths import PACKAGE

LAYERS = """errors options extras files paths resources threads core fates syntax checker frontend
runtime specialise passes holders delay prune methods pipeline backend linking compiler data results
networks api __init__ cli __main__""".split()


def imported_layers(file):
    for node in ast.walk(ast.parse(file.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module == "corepl":
            yield from (name.name if name.name in LAYERS else "__init__" for name in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module.startswith("corepl."):
            yield node.module.split(".")[1]


@pytest.mark.parametrize("path", sorted(PACKAGE.glob("[!_]*")), ids=lambda path: path.name)
def test_a_stage_imports_only_earlier_ones(path):
    for file in [path] if path.suffix == ".py" else path.rglob("*.py"):
        allowed = LAYERS[: LAYERS.index(path.stem) + 1]
        assert set(imported_layers(file)) <= set(allowed), file
