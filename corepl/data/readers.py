"""Chooses how to read a file that is not JSON, by the type that it must give."""

from typing import Any

from corepl.errors import DataError, Source
from corepl.runtime.image import Layout
from corepl.runtime.layouts import describe, is_tree


def read(source: Source, name: str, layouts: list[Layout], type_index: int) -> Any:
    layout = layouts[type_index]
    item = layouts[layout["item"]] if layout["kind"] == "sequence" else None
    if is_tree(layouts, item or layout):
        from corepl.data import phylo

        return phylo.read_trees(source) if item else phylo.read_tree(source)
    if item is not None and (sites := _sites(layouts, item)) is not None:
        from corepl.data import phylo

        label, letters = sites
        return phylo.read_alignment(source, label, letters)
    from corepl.data import tables

    found = tables.read(source, name, layouts, layout)
    if found is None:
        declared = f"'{name} : {describe(layouts, type_index)}'"
        raise DataError(f"{source.path}: {declared} cannot be read from a table; give it as JSON")
    return found


def _sites(layouts: list[Layout], row: Layout) -> tuple[str, bool] | None:
    """For a row of an alignment, the label of its sites and whether they are kept as letters."""
    types = {label: describe(layouts, field) for label, field in row.get("fields", ())}
    if types.pop("name", None) != "String" or len(types) != 1:
        return None
    [(label, declared)] = types.items()
    if declared == "[Int]" or (declared == "String" and label == "sites"):
        return label, declared == "String"
    return None
