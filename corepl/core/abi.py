"""The numbers on which compiled models, the native driver and the Python engine agree.

The library reads them with `abi "name"`. The structs are declared in `stdlib/internal/abi.mc`.
"""

import mmap
import struct
import time
from enum import IntEnum

from corepl.core import structs
from corepl.core.overflow import ANY_OPERAND, ITS_STEP, MISTAKE_BITS

WORD = structs.WORD
# Native functions that are called by address take the context and this many integers.
ADDRESS_ARGUMENTS = 5
BUFFER_FIELDS = tuple(structs.struct("BufferHeader").fields)

# Stack limits that no stack meets, which end a particle at its next poll.
INTERRUPTED_LIMIT, DEAD_LIMIT = -1, -2
LANES = 8
# Arrays of particles have room for a whole last block.
LARGEST_BLOCK = 1024
CONTEXT_BYTES = 2048
# The most entries in a table of unmarked pruned variables, and in one that each particle of a
# filter makes for itself.
UNMARKED_LIMIT, CROWDED_LIMIT = 1 << 12, 1 << 8

# The usual warm-up of NUTS; see `WarmUp` in `inference/orders.mc`.
NUTS_WINDOW, NUTS_DESCENTS = 120, 5

SLOT_KINDS = ("buffer", "box", "union")


class Job(IntEnum):
    """What the engine can ask of the driver. Each has an order in `inference/orders.mc`."""

    FILTER = 0
    BATCH = 1
    CHAIN = 2
    TEMPERING = 3
    NUTS = 4
    GRADIENTS = 5


class Kind(IntEnum):
    """The kinds of choice in a trace; see `inference/trace.mc`."""

    ITEM = 0
    DRIFTING = 1
    LABEL = 2
    COUNT = 3
    REAL = 4
    ALIGNED = 5


class Fault(IntEnum):
    NONE = 0
    ERROR = 1  # the message's three words
    INDEX = 2  # the index and the length
    DIVISION = 3
    NAN_WEIGHT = 4
    INFINITE_WEIGHT = 5
    LENGTH = 6  # the length
    STACK = 7
    HOST = 8  # a service raised
    OVERFLOW = 9  # which also makes the weight zero
    # A particle whose weight is zero is forgiven only those above.
    MEMORY = 10
    STOPPED = 11
    RETRIES = 12  # the number of tries


def float_bits(number: float) -> int:
    return int(struct.unpack("q", struct.pack("d", number))[0])


def bits_float(word: int) -> float:
    return float(struct.unpack("d", struct.pack("q", word))[0])


def _offsets(prefix: str, name: str) -> dict[str, int]:
    fields = structs.struct(name).fields
    return {f"{prefix}.{label}": field.offset for label, field in fields.items()}


ABI: dict[str, int] = {
    **_offsets("context", "Context"),
    **_offsets("buffer", "BufferHeader"),
    **{f"slot.{kind}": index for index, kind in enumerate(SLOT_KINDS)},
    **{
        f"{family.__name__.lower()}.{member.name.lower()}": int(member)
        for family in (Fault, Job, Kind)
        for member in family
    },
    "clock.monotonic": time.CLOCK_MONOTONIC,
    "madvise.release": mmap.MADV_DONTNEED,
    "context.freshStep": 1 << 10,  # no fewer than there can be threads
    "table.unmarked": UNMARKED_LIMIT,
    "table.crowded": CROWDED_LIMIT,
    "nuts.window": NUTS_WINDOW,
    "nuts.descents": NUTS_DESCENTS,
    "nan.mistake": MISTAKE_BITS,
    "operand.any": ANY_OPERAND,
    "operand.step": ITS_STEP,
    "limit.dead": DEAD_LIMIT,
    "context.size": CONTEXT_BYTES,
    "context.lanes": LANES,
    # After a context's fields come a weight for each lane, and then four random words for each.
    "context.laneWeights": structs.size_of("Context"),
    "context.laneRandom": structs.size_of("Context") + WORD * LANES,
    "block.largest": LARGEST_BLOCK,
    "buffer.size": WORD * len(BUFFER_FIELDS),
}
