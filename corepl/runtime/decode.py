"""Reads values out of a model's memory, as Python values or as text.

Nothing here recurses, since a value may be a million constructors deep.
"""

import json
import math
import struct
from collections.abc import Callable
from ctypes import string_at
from typing import Any, NamedTuple

from corepl.core.abi import WORD
from corepl.runtime.image import BUFFER_HEADER, BUFFER_LENGTH, Layout
from corepl.runtime.layouts import (
    SCALARS,
    fields,
    is_opaque,
    is_tensor,
    is_tuple,
    is_unit,
    option_content,
)

Located = tuple[int, int]  # a type and an address


class Variant(NamedTuple):
    """A constructor applied to its payload, such as `Variant("Some", 1.5)`."""

    name: str
    payload: Any = ()


class Opaque(NamedTuple):
    """Stands for a value that means nothing outside its model, such as a function or a ref."""

    kind: str


def _scalars(kind: str, address: int, count: int) -> list[Any]:
    raw = string_at(address, WORD * count) if count else b""
    numbers = struct.unpack(f"{count}{'d' if kind == 'float' else 'q'}", raw)
    if kind == "char":
        return [chr(code) if 0 <= code < 0x110000 else "\ufffd" for code in numbers]
    return list(map(bool, numbers) if kind == "bool" else numbers)


def text_at(address: int, length: int) -> str:
    return "".join(_scalars("char", address, length))


def _open(layouts: list[Layout], layout: Layout, address: int) -> tuple[Any, list[Located] | None]:
    """A whole value and None; or what is needed to assemble it, and where its parts lie."""
    kind = layout["kind"]
    if kind in SCALARS:
        return _scalars(kind, address, 1)[0], None
    if is_opaque(layouts, layout):
        return Opaque(kind), None
    if kind == "buffer":
        start = _scalars("int", address, 1)[0]
        length = _scalars("int", start + WORD * BUFFER_LENGTH, 1)[0]
        item_kind = layouts[layout["item"]]["kind"]
        return _scalars(item_kind, start + WORD * BUFFER_HEADER, length), None
    if kind == "record":
        found = list(fields(layouts, layout))
        labels = None if is_tuple(layout) else [label for label, _, _ in found]
        return labels, [(field, address + WORD * offset) for _, field, offset in found]
    if kind == "variant":
        if layout["boxed"]:
            address = _scalars("int", address, 1)[0] + WORD
        name, payload = layout["cases"][_scalars("int", address, 1)[0]]
        if is_tensor(layout):
            return _nested(**decode(layouts, payload, address + WORD)), None
        return name, [(payload, address + WORD)]
    buffer, first, length = _scalars("int", address, 3)
    item = layouts[layout["item"]]
    size = WORD * item["words"]
    start = buffer + WORD * BUFFER_HEADER + first * size
    if item["kind"] in SCALARS:
        items = _scalars(item["kind"], start, length)
        return "".join(items) if item["kind"] == "char" else items, None
    return None, [(layout["item"], start + index * size) for index in range(length)]


def _nested(items: list[Any], offset: int, shape: list[int]) -> Any:
    if not shape:
        return items[offset]
    stride = math.prod(shape[1:])
    return [_nested(items, offset + index * stride, shape[1:]) for index in range(shape[0])]


def decode(layouts: list[Layout], type_index: int, address: int) -> Any:
    """Reads a value as Python data.

    Sequences become lists or strings, records dicts or tuples, and constructors `Variant`s.
    """
    values: list[Any] = []
    pending: list[Located | tuple[str, Any, int]] = [(type_index, address)]
    while pending:
        task = pending.pop()
        if len(task) == 2:
            layout = layouts[task[0]]
            head, parts = _open(layouts, layout, task[1])
            if parts is None:
                values.append(head)
            else:
                pending.append((layout["kind"], head, len(values)))
                pending.extend(reversed(parts))
        else:
            kind, head, start = task
            values[start:] = [_assemble(kind, head, values[start:])]
    return values[0]


def _assemble(kind: str, head: Any, parts: list[Any]) -> Any:
    if kind == "variant":
        return Variant(head, parts[0])
    if kind == "record":
        return tuple(parts) if head is None else dict(zip(head, parts, strict=True))
    return parts


# A notation gives the text of a whole value, and the texts before, between and after some parts.
Atom = Callable[[Layout, Any], str]
Frame = Callable[[list[Layout], Layout, Any, list[Located]], list[str]]


def _write(layouts: list[Layout], value: Located, atom: Atom, frame: Frame) -> str:
    pieces: list[str] = []
    pending: list[Located | str] = [value]
    while pending:
        task = pending.pop()
        if isinstance(task, str):
            pieces.append(task)
            continue
        layout = layouts[task[0]]
        head, parts = _open(layouts, layout, task[1])
        if parts is None:
            pieces.append(atom(layout, head))
            continue
        texts = frame(layouts, layout, head, parts)
        pending.append(texts[-1])
        for text, part in reversed(list(zip(texts[:-1], parts, strict=False))):
            pending += (part, text)
    return "".join(pieces)


def _listed(opening: str, prefixes: list[str], closing: str) -> list[str]:
    if not prefixes:
        return [opening + closing]
    return [opening + prefixes[0], *(", " + prefix for prefix in prefixes[1:]), closing]


def float_text(number: float) -> str:
    """A Float to twelve significant digits, with a point where they would read as an Int."""
    text = f"{number:.12g}"
    return text + "." if text.lstrip("-").isdigit() else text


_ESCAPES = {ord("\n"): "\\n", ord("\t"): "\\t", ord("\r"): "\\r", ord("\\"): "\\\\"}


def _source_atom(layout: Layout, value: Any) -> str:
    if is_tensor(layout):
        return "<tensor>"
    if isinstance(value, list):
        return f"[{', '.join(_source_atom(layout, item) for item in value)}]"
    if isinstance(value, str):
        quote = "'" if layout["kind"] == "char" else '"'
        return quote + value.translate(_ESCAPES).replace(quote, "\\" + quote) + quote
    if isinstance(value, Opaque):
        return f"<{value.kind}>"
    return float_text(value) if isinstance(value, float) else str(value).lower()


def _source_frame(_: list[Layout], layout: Layout, head: Any, parts: list[Located]) -> list[str]:
    if layout["kind"] == "variant":
        return [f"({head} ", ")"]
    if layout["kind"] == "sequence":
        return _listed("[", [""] * len(parts), "]")
    if head is None:
        return _listed("(", [""] * len(parts), ",)" if len(parts) == 1 else ")")
    return _listed("{", [f"{label} = " for label in head], "}")


def _exact_atom(layout: Layout, value: Any) -> str:
    """An atom's text with every digit and every tensor item, so that unequal values look it."""
    text = _source_atom(layout, value)
    if is_tensor(layout) and not isinstance(value, Opaque):
        return f"<tensor {value}>"
    if isinstance(value, list):
        return f"[{', '.join(_exact_atom(layout, item) for item in value)}]"
    return repr(value) if isinstance(value, float) and float(text) != value else text


def show(layouts: list[Layout], type_index: int, address: int, exactly: bool = False) -> str:
    """The value in CorePPL's notation, except that a string on its own is not quoted."""
    layout = layouts[type_index]
    if layout["kind"] == "sequence" and layouts[layout["item"]]["kind"] == "char":
        text = str(decode(layouts, type_index, address))
        return _source_atom(layout, text) if exactly else text
    atom = _exact_atom if exactly else _source_atom
    return _write(layouts, (type_index, address), atom, _source_frame)


def strict_json(value: Any) -> Any:
    """The value with null for each infinity and NaN, which JSON lacks."""
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, dict):
        return {key: strict_json(item) for key, item in value.items()}
    return [strict_json(item) for item in value] if isinstance(value, list) else value


def _json_atom(_: Layout, value: Any) -> str:
    return "null" if isinstance(value, Opaque) else json.dumps(strict_json(value))


def _json_frame(
    layouts: list[Layout], layout: Layout, head: Any, parts: list[Located]
) -> list[str]:
    if layout["kind"] != "variant":
        if head is None:
            return _listed("[", [""] * len(parts), "]")
        return _listed("{", [f"{json.dumps(label)}: " for label in head], "}")
    if layout["name"] == "Option" and head == "None":
        return ["null"]
    if option_content(layout) is not None:
        return ["", ""]
    if is_unit(layouts[parts[0][0]]):
        return [json.dumps(head)]
    return [f"{{{json.dumps(head)}: ", "}"]


def show_json(layouts: list[Layout], type_index: int, address: int) -> str:
    """The value as JSON, in the form in which it is read as data."""
    return _write(layouts, (type_index, address), _json_atom, _json_frame)
