"""Matches what the user gave with a model's `external` declarations."""

import json
import os
from collections.abc import Mapping
from typing import Any, NamedTuple

from corepl import files
from corepl.errors import DataError, Source, quote, suggestion
from corepl.runtime.encode import Encoded, Mismatch, encode
from corepl.runtime.image import Image
from corepl.runtime.layouts import describe, is_string, is_tree

# Values or files by name; or a file that holds a JSON object; or a list of those.
Data = Mapping[str, Any] | files.PathLike | list[Mapping[str, Any] | files.PathLike] | None


class Given(NamedTuple):
    """A Python value, or a file's text as a `Source`. No disk is needed to bind it."""

    origin: str
    value: Any
    part: str = ""  # of the file


def gather(data: Data, *images: Image) -> dict[str, Given]:
    """Reads the files. A JSON object may hold more than these models declare."""
    declared = {name: image for image in images for name in image.externals}
    given: dict[str, Given] = {}
    for entry in data if isinstance(data, list) else [] if data is None else [data]:
        if isinstance(entry, str | os.PathLike):
            given.update(_whole_file(os.fspath(entry), list(declared)))
            continue
        if hasattr(entry, "columns"):
            given.update(_whole_frame(entry, list(declared)))
            continue
        if not isinstance(entry, Mapping):
            raise TypeError("data must map names to values, or be a data frame or a file's path")
        for name, value in entry.items():
            if name not in declared:
                advice = suggestion(str(name), declared) if declared else "; the model has none"
                raise DataError(f"no external is named {quote(str(name))}{advice}")
            if _names_a_file(value, declared[name], name):
                value = _file(os.fspath(value))
            given[name] = value if isinstance(value, Given) else Given("", value)
    return given


def _names_a_file(value: object, image: Image, name: str) -> bool:
    """Whether a given value is a path. A string is one, unless it could be the value itself."""
    if not isinstance(value, str):
        return isinstance(value, os.PathLike)
    layouts, layout = image.layouts, image.layouts[image.externals[name]]
    composite = layout["kind"] in ("sequence", "record") and not is_string(layouts, layout)
    return composite or is_tree(layouts, layout)


def _file(path: str) -> Given:
    whole, part = files.split_part(path)
    return Given(whole, Source(whole, files.read_text(whole)), part)


def _whole_file(path: str, declared: list[str]) -> dict[str, Given]:
    file = _file(path)
    if not file.part and _is_json(file.value) and isinstance(content := _json(file.value), dict):
        return {name: Given(path, value) for name, value in content.items()}
    if len(declared) != 1:
        names = f"one of {', '.join(declared)}" if declared else "an external; the model has none"
        raise DataError(
            f"{path}: say what this file is with --data NAME={path}, NAME being {names}"
        )
    return {declared[0]: file}


def _whole_frame(frame: Any, declared: list[str]) -> dict[str, Given]:
    """Binds a frame's columns to the externals of their names, or all of it to the only one."""
    if named := [name for name in declared if name in frame.columns]:
        return {name: Given("", frame[name]) for name in named}
    if len(declared) != 1:
        names = ", ".join(declared) or "it has none"
        raise DataError(f"no column of the data frame is named as an external is ({names})")
    return {declared[0]: Given("", frame)}


def _is_json(source: Source) -> bool:
    """Whether a file is JSON.

    Without a suffix, a Newick tree that starts with a comment is told by its semicolon.
    """
    suffix = os.path.splitext(source.path)[1].lower()
    text = "" if suffix else source.text.strip()
    return suffix == ".json" or (text.startswith(("{", "[")) and not text.endswith(";"))


def _json(source: Source) -> Any:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found = dict(pairs)
        if len(found) < len(pairs):
            keys = sorted(key for key, _ in pairs)
            key = next(key for key, later in zip(keys, keys[1:], strict=False) if key == later)
            raise DataError(f"{source.path}: the key {key!r} appears twice in one object")
        return found

    try:
        # Calls back into Python are where Ctrl-C is noticed.
        return json.loads(
            source.text, object_pairs_hook=without_repeats, parse_float=lambda text: float(text)
        )
    except json.JSONDecodeError as error:
        where = f"{source.path}:{error.lineno}:{error.colno}"
        raise DataError(f"{where}: this is not valid JSON: {error.msg}") from None
    except (RecursionError, ValueError):
        raise DataError(f"{source.path}: the JSON nests too deeply, or has a huge number") from None


def _read(source: Source, name: str, image: Image, part: str) -> Any:
    layouts, type_index = image.layouts, image.externals[name]
    if _is_json(source) and not part:
        content = _json(source)
        wrapped = isinstance(content, dict) and name in content
        return content[name] if wrapped and layouts[type_index]["kind"] != "record" else content
    if is_string(layouts, layouts[type_index]) and not part:
        return source.text
    from corepl.data.readers import read

    return read(source, name, layouts, type_index, part)


def bind(given: dict[str, Given], image: Image) -> dict[str, Encoded]:
    values = {}
    for name, type_index in image.externals.items():
        if name not in given:
            problem = f"no data for '{name} : {describe(image.layouts, type_index)}'"
            spare = ", ".join(repr(other) for other in given if other not in image.externals)
            advice = f"the data has {spare}" if spare else f"give it with --data {name}=FILE"
            raise DataError(f"{problem}; {advice}", image.external_places.get(name))
        _, value, part = given[name]
        values[name] = _read(value, name, image, part) if isinstance(value, Source) else value
    if sum(isinstance(given[name].value, Source) for name in values) > 1:
        from corepl.data.phylo.alignments import match_names

        match_names(values.values())
    bound = {}
    for name, value in values.items():
        try:
            bound[name] = encode(image.layouts, image.externals[name], value)
        except Mismatch as error:
            where = ": ".join(filter(None, (given[name].origin, name + error.path)))
            raise DataError(f"{where}: {error.problem}") from None
    return bound
