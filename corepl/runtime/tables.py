"""Arrays of the driver's structs, as NumPy tables."""

import ctypes
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corepl.core.structs import struct

Table = NDArray[Any]


def _columns(name: str) -> list[Any]:
    fields = struct(name).fields.items()
    return [(label, np.float64 if field.type == "Float" else np.int64) for label, field in fields]


def table_at(name: str, address: int, count: int) -> Table:
    """A copy of that many structs."""
    row = np.dtype(_columns(name))
    return np.frombuffer(ctypes.string_at(address, count * row.itemsize) if count else b"", row)


def blank_table(name: str, count: int) -> Table:
    return np.zeros(count, _columns(name))


def blank_traces(count: int, room: int) -> Table:
    """Traces with no choices, and room for some in the column "choices"."""
    return np.zeros(count, [*_columns("Trace"), ("choices", _columns("Choice"), (room,))])


def room_of(traces: Table) -> int:
    return int(traces["choices"].shape[1])


def with_room(traces: Table, room: int) -> Table:
    """A copy with this much room. A trace that is too long for it keeps its length."""
    resized, shared = blank_traces(len(traces), room), min(room, room_of(traces))
    for name in struct("Trace").fields:
        resized[name] = traces[name]
    resized["choices"][:, :shared] = traces["choices"][:, :shared]
    return resized


def row_hashes(rows: NDArray[np.int64]) -> NDArray[np.int64]:
    """A number for each row. Grouping by these is far quicker than sorting the rows."""
    return rows @ np.random.default_rng(0).integers(2**62, size=rows.shape[1])


def sendable(traces: Table) -> Table:
    """A copy for the driver to read. A trace that was cut short becomes just its first choices."""
    copy = traces.copy()
    copy["length"] = copy["length"].clip(max=room_of(copy))
    return copy


def joined(tables: list[Table]) -> Table:
    """The traces of several tables in one."""
    room = max(map(room_of, tables))
    return np.concatenate([with_room(table, room) for table in tables])
