"""Chooses how to read a file that is not JSON, by the type that it must give."""

from typing import Any

from corepl.errors import DataError, Source
from corepl.runtime.image import Layout
from corepl.runtime.layouts import describe, is_tree


def read(source: Source, name: str, layouts: list[Layout], type_index: int, part: str) -> Any:
    """Reads a file as the given type. `part` chooses among its trees or alignments."""
    layout = layouts[type_index]
    item = layouts[layout["item"]] if layout["kind"] == "sequence" else None
    if is_tree(layouts, item or layout):
        from corepl.data.phylo import trees

        return trees.read_trees(source, part) if item else trees.read_tree(source, part)
    if item is not None and (sites := _sites(layouts, item)) is not None:
        from corepl.data.phylo.alignments import read_alignment

        return read_alignment(source, part, *sites)
    if part:
        raise DataError(f"{source.path}: only trees and alignments have parts; leave out #{part}")
    from corepl.data import tables

    found = tables.read(source, name, layouts, layout)
    if found is None:
        declared = f"'{name} : {describe(layouts, type_index)}'"
        raise DataError(f"{source.path}: {declared} cannot be read from a table; give it as JSON")
    return found


def _sites(layouts: list[Layout], row: Layout) -> tuple[str, str] | None:
    """For a row of an alignment, the label and the type of its sites."""
    types = {label: describe(layouts, field) for label, field in row.get("fields", ())}
    if types.pop("name", None) != "String" or len(types) != 1:
        return None
    [(label, declared)] = types.items()
    if declared in ("[Int]", "[String]") or (declared == "String" and label == "sites"):
        return label, declared
    return None
