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


def blank_traces(count: int, room: int) -> Table:
    """Traces with no choices, and room for some in the column "choices"."""
    return np.zeros(count, [*_columns("Trace"), ("choices", _columns("Choice"), (room,))])


def room_of(traces: Table) -> int:
    return int(traces["choices"].shape[1])
