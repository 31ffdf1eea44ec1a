"""Writes Python values into memory that a model can read, checking them against a type.

Values of one type are written together as a batch, so a million rows cost a few NumPy calls.
Batches wait in a list rather than on Python's stack, so depth is no limit.
"""

import itertools
import reprlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from corepl.core.abi import WORD
from corepl.errors import DataError, nearest, quote
from corepl.runtime.decode import Variant
from corepl.runtime.image import BUFFER_HEADER, Layout
from corepl.runtime.layouts import (
    SCALARS,
    describe,
    fields,
    is_tuple,
    is_unit,
    option_content,
)

Words = NDArray[np.int64]
Values = Any  # a list, a NumPy array or a `Columns`
UNKNOWN = float("nan")  # the one NaN that is passed on as a Float, for the ages of an undated tree


@dataclass
class Encoded:
    words: Words
    buffers: list[Words]  # what `words` points into


@dataclass
class Columns:
    """A sequence of records, held field by field."""

    by_label: Mapping[str, Values]
    length: int

    def __len__(self) -> int:
        return self.length


class Mismatch(DataError):
    """Raised when data does not fit its type.

    `path` leads from the whole value to the part at fault, as in `[3].volume`.
    """

    def __init__(self, path: str, problem: str) -> None:
        super().__init__(f"{path}: {problem}" if path else problem)
        self.path, self.problem = path, problem
        self.args = (path, problem)


class _Batch(NamedTuple):
    type_index: int
    values: Values
    target: Words  # a row for each value
    rows: Words | slice  # of `target`
    parent: "_Batch | None"
    step: Callable[[int], tuple[int, str]]  # from a value's position to its parent's, and the way


def encode(layouts: list[Layout], type_index: int, value: Any) -> Encoded:
    words = np.zeros((1, layouts[type_index]["words"]), np.int64)
    writer = _Writer(layouts)
    writer.pending.append(_Batch(type_index, [value], words, slice(None), None, _way("")))
    while writer.pending:
        writer.write(writer.pending.pop())
    return Encoded(words[0], writer.buffers)


def _way(text: str) -> Callable[[int], tuple[int, str]]:
    return lambda position: (position, text)


def fold_label(label: object) -> str:
    """A key under which headings match labels whatever their case, spaces and punctuation."""
    return "".join(filter(str.isalnum, str(label))).casefold()


def _key_for(label: str, keys: Any) -> Any:
    if label in keys:
        return label
    alike = [key for key in keys if fold_label(key) == fold_label(label)]
    return alike[0] if len(alike) == 1 else None


def _is_missing(value: Any) -> bool:
    if isinstance(value, float | np.floating):
        return bool(value != value) and value is not UNKNOWN
    return value is None or type(value).__name__ in ("NAType", "NaTType", "MaskedConstant")


def _fits(kind: str, value: Any) -> bool:
    if kind == "char":
        return isinstance(value, str) and len(value) == 1
    if isinstance(value, bool | np.bool_):
        return kind == "bool"
    if not isinstance(value, Real) or _is_missing(value):
        return False
    number: Any = value
    if kind == "bool":
        return number in (0, 1)
    if kind == "float":
        return not isinstance(value, Integral) or abs(int(value)) < 2**1023
    return bool(-(2**63) <= number < 2**63 and number == int(number))


def _as_array(kind: str, values: Values) -> NDArray[Any] | None:
    """The values as numbers, if that needs no look at each of them."""
    if not isinstance(values, np.ndarray):
        if set(map(type, values)) not in ({int}, {float}, {bool}):
            return None
        values = np.array(values)
    array: NDArray[Any] = values
    found = array.dtype.kind
    if kind == "char" or array.ndim != 1 or found not in "bif":
        return None
    if kind == "bool":
        return array if found == "b" else None
    if found == "f" and kind == "int":
        return array if np.all((np.abs(array) < 2**62) & (array == np.floor(array))) else None
    return None if found == "b" or (found == "f" and np.isnan(array).any()) else array


def _items(value: Any) -> Values | None:
    """The items of anything that users would call a sequence."""
    if isinstance(value, list | Columns):
        return value
    if hasattr(value, "columns"):  # a data frame
        return Columns({name: _items(value[name]) for name in value.columns}, len(value))
    if isinstance(value, np.ndarray) and hasattr(value, "mask"):  # masked items become None
        return value.tolist()
    if hasattr(value, "__array__"):
        array = np.asarray(value)
        if array.ndim and array.dtype.names:
            return Columns({name: array[name] for name in array.dtype.names}, len(array))
        return array if array.ndim else None
    if isinstance(value, Sequence) and not isinstance(value, str | bytes | Variant):
        return list(value)
    return None


def _rows(values: Values) -> Values:
    if isinstance(values, Columns):
        rows = zip(*values.by_label.values(), strict=True)
        return [dict(zip(values.by_label, row, strict=True)) for row in rows]
    return values


class _Writer:
    def __init__(self, layouts: list[Layout]) -> None:
        self.layouts = layouts
        self.pending: list[_Batch] = []
        self.buffers: list[Words] = []

    def write(self, batch: _Batch) -> None:
        layout = self.layouts[batch.type_index]
        if not len(batch.values):
            return
        if layout["kind"] == "record":
            self.records(batch, layout)
            return
        if isinstance(batch.values, Columns):
            batch = batch._replace(values=self.without_labels(batch, layout))
        if layout["kind"] in SCALARS:
            self.scalars(batch, layout["kind"])
        elif layout["kind"] == "sequence":
            self.sequences(batch, layout)
        elif layout["kind"] == "variant":
            self.variants(batch, layout)
        else:
            raise self.mismatch(batch, 0, f"a {layout['kind']} cannot be given as data")

    def mismatch(self, batch: _Batch, position: int, problem: str | None = None) -> Mismatch:
        if problem is None:
            value = _rows(batch.values)[position]
            found = reprlib.repr(value.item() if isinstance(value, np.generic) else value)
            if _is_missing(value):
                found = "a missing value (declare it as an Option to allow that)"
            problem = f"expected {describe(self.layouts, batch.type_index)}, found {found}"
        ways = []
        inner: _Batch | None = batch
        while inner is not None:
            position, way = inner.step(position)
            ways.append(way)
            inner = inner.parent
        path = "".join(reversed(ways))
        return Mismatch(path if len(path) < 120 else f"{path[:40]}...{path[-70:]}", problem)

    def without_labels(self, batch: _Batch, layout: Layout) -> Values:
        """The rows of a table that was given for a sequence of something other than records."""
        columns = list(batch.values.by_label.values())
        if layout["kind"] == "sequence" and self.layouts[layout["item"]]["kind"] != "char":
            return [list(row) for row in zip(*columns, strict=True)]
        return columns[0] if len(columns) == 1 else _rows(batch.values)

    def scalars(self, batch: _Batch, kind: str) -> None:
        numbers: Values = _as_array(kind, batch.values)
        if numbers is None:
            for position, value in enumerate(batch.values):
                if not _fits(kind, value):
                    raise self.mismatch(batch, position)
            convert: Any = {"char": ord, "float": float}.get(kind, int)
            numbers = list(map(convert, batch.values))
        column = batch.target[:, 0]
        (column.view(np.float64) if kind == "float" else column)[batch.rows] = numbers

    def records(self, batch: _Batch, layout: Layout) -> None:
        if is_unit(layout):
            for position, value in enumerate(_rows(batch.values)):
                if value is not None and not (isinstance(value, tuple | list | dict) and not value):
                    raise self.mismatch(batch, position)
        for label, field, offset in fields(self.layouts, layout):
            values = self.field(batch, layout, label)
            target = batch.target[:, offset:]
            self.pending.append(_Batch(field, values, target, batch.rows, batch, _way(f".{label}")))

    def field(self, batch: _Batch, layout: Layout, label: str) -> Values:
        values, count = batch.values, len(layout["fields"])
        if isinstance(values, Columns):
            if (key := _key_for(label, values.by_label)) is not None:
                return values.by_label[key]
            if is_tuple(layout) and len(values.by_label) == count:
                return list(values.by_label.values())[int(label)]
            present = ", ".join(map(str, values.by_label))
            raise self.mismatch(batch.parent or batch, 0, f"no column '{label}' among {present}")
        if is_tuple(layout) and isinstance(values, np.ndarray) and values.shape[1:] == (count,):
            return values[:, int(label)]
        try:
            if set(map(type, values)) == {dict}:
                return [value[label] for value in values]
        except KeyError:
            pass
        if is_tuple(layout):
            for position, value in enumerate(values):
                if not isinstance(value, list | tuple | np.ndarray) or len(value) != count:
                    raise self.mismatch(batch, position)
            return [value[int(label)] for value in values]
        return self.labelled(batch, dict(layout["fields"]), label)

    def labelled(self, batch: _Batch, types: dict[str, int], label: str) -> list[Any]:
        records = [self.mapping(batch, position) for position in range(len(batch.values))]
        headings = [tuple(record.keys()) for record in records]
        keys = {heading: _key_for(label, heading) for heading in dict.fromkeys(headings)}
        # A key that stands beside the label somewhere is not a misspelling of it.
        others = {key for heading, found in keys.items() if found is not None for key in heading}
        for heading in (heading for heading, found in keys.items() if found is None):
            spare = set(heading) - others - {_key_for(other, heading) for other in types}
            near = nearest(label, sorted(map(str, spare)))
            if near or option_content(self.layouts[types[label]]) is None:
                problem = f"the field '{label} : {describe(self.layouts, types[label])}' is missing"
                advice = f"; is {quote(near)} meant to be it?" if near else ""
                raise self.mismatch(batch, headings.index(heading), problem + advice)
        found = zip(records, map(keys.__getitem__, headings), strict=True)
        return [None if key is None else record[key] for record, key in found]

    def mapping(self, batch: _Batch, position: int) -> Any:
        record = batch.values[position]
        if hasattr(record, "_asdict"):
            return record._asdict()
        if hasattr(record, "__dataclass_fields__"):
            return {name: getattr(record, name) for name in record.__dataclass_fields__}
        if not hasattr(record, "keys"):
            raise self.mismatch(batch, position)
        return record

    def sequences(self, batch: _Batch, layout: Layout) -> None:
        """Writes a batch of sequences, as slices of one buffer."""
        item = self.layouts[layout["item"]]
        parts = [self.sequence_items(batch, item, index) for index in range(len(batch.values))]
        lengths = np.fromiter(map(len, parts), np.int64, len(parts))
        starts = np.cumsum(lengths) - lengths
        total = int(lengths.sum())
        buffer = np.zeros(BUFFER_HEADER + total * item["words"], np.int64)
        buffer[1] = buffer[3] = total
        self.buffers.append(buffer)
        batch.target[batch.rows, 0] = buffer.ctypes.data
        batch.target[batch.rows, 1] = starts
        batch.target[batch.rows, 2] = lengths
        target = buffer[BUFFER_HEADER:].reshape(total, item["words"])
        if item["kind"] == "char":
            text = "".join(parts).encode("utf-32-le", "surrogatepass")
            target[:, 0] = np.frombuffer(text, "<u4")
            return

        def step(position: int) -> tuple[int, str]:
            owner = int(np.searchsorted(starts, position, side="right")) - 1
            return owner, f"[{position - starts[owner]}]"

        self.pending.append(_Batch(layout["item"], _join(parts), target, slice(None), batch, step))

    def sequence_items(self, batch: _Batch, item: Layout, position: int) -> Values:
        value = batch.values[position]
        items: Values
        if item["kind"] == "char":
            items = value if isinstance(value, str) else None
        elif isinstance(value, Mapping) and item["kind"] == "record":
            columns = {label: _items(column) for label, column in value.items()}
            lengths = {-1 if column is None else len(column) for column in columns.values()}
            if len(lengths) > 1 and -1 not in lengths:
                raise self.mismatch(batch, position, "the columns differ in length")
            items = Columns(columns, max(lengths)) if min(lengths, default=-1) >= 0 else None
        else:
            items = _items(value)
        if items is None:
            raise self.mismatch(batch, position)
        return items

    def variants(self, batch: _Batch, layout: Layout) -> None:
        groups: dict[str, tuple[list[int], list[Any]]] = {
            name: ([], []) for name, _ in layout["cases"]
        }
        optional = option_content(layout) is not None
        values = batch.values.tolist() if isinstance(batch.values, np.ndarray) else batch.values
        for position, value in enumerate(values):
            name, payload = _constructor(value, optional)
            if name not in groups:
                problem = f"expected {' or '.join(groups)}, found {reprlib.repr(name or value)}"
                raise self.mismatch(batch, position, problem)
            groups[name][0].append(position)
            groups[name][1].append(payload)
        all_rows = np.arange(len(values)) if isinstance(batch.rows, slice) else batch.rows
        for tag, (name, payload_type) in enumerate(layout["cases"]):
            positions, payloads = groups[name]
            if not positions:
                continue
            target = batch.target
            rows: Words | slice = all_rows[positions]
            if layout["boxed"]:
                size = 2 + self.layouts[payload_type]["words"]
                boxes = np.zeros((len(positions), size), np.int64)
                self.buffers.append(boxes)
                target[rows, 0] = boxes.ctypes.data + WORD * size * np.arange(len(positions))
                target, rows = boxes[:, 1:], slice(None)
            target[rows, 0] = tag
            step = _among(positions, "" if optional else f".{name}")
            self.pending.append(_Batch(payload_type, payloads, target[:, 1:], rows, batch, step))


def _among(positions: list[int], way: str) -> Callable[[int], tuple[int, str]]:
    return lambda position: (positions[position], way)


def _join(parts: list[Values]) -> Values:
    if len(parts) == 1:
        return parts[0]
    if all(isinstance(part, np.ndarray) for part in parts):
        if len({(part.dtype, part.shape[1:]) for part in parts}) == 1:
            return np.concatenate(parts)
    return list(itertools.chain.from_iterable(map(_rows, parts)))


def _constructor(value: Any, optional: bool) -> tuple[str, Any]:
    if isinstance(value, Variant):
        return value
    if optional:
        return ("None", ()) if _is_missing(value) else ("Some", value)
    if isinstance(value, Mapping) and len(value) == 1:
        [(name, payload)] = value.items()
        return name, payload
    return value if isinstance(value, str) else "", ()
