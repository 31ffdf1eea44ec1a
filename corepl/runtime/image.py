"""A compiled model in memory, and what running it gives.

Values lie in memory as 8-byte words. `Image.layouts` lists their types, which refer to each other
by position. Each has a `kind` and a size in `words`:

    int, bool, char, float      one word: an int64 (0 or 1; a code point) or a double
    record      its `fields`, a list of [label, type], one after another; a tuple's labels are
                "0", "1", ... A type that no value has is a record with no fields
    sequence    three words: a buffer's address, the first item's index there, and the length.
                Items of type `item` follow the buffer's `BUFFER_HEADER` words, which are
                [0, capacity, 0, capacity, 0, 0] for data that Python writes. The address of an
                empty sequence may be 0
    variant     `cases` is a list of [constructor, payload type] and the tag an index into it;
                `name` is the declared type's. Unless `boxed`: the tag, the payload, and padding.
                If `boxed`: one word, the address of [0, tag, payload...]
    function    as a variant, but holding a closure or a distribution
    ref         one word, the address of [0, content...], of type `item`
    buffer      one word, the address of a buffer as above, whose items are of type `item`
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from corepl.core.abi import BUFFER_FIELDS
from corepl.errors import Place

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

BUFFER_HEADER = len(BUFFER_FIELDS)
BUFFER_LENGTH = BUFFER_FIELDS.index("capacity")

Layout = dict[str, Any]


@dataclass
class Image:
    """A compiled model. All but `code` can be written as JSON."""

    code: bytes
    cpu: str
    method: str  # never "auto"; "program" for one that uses `infer` or runs its tests
    layouts: list[Layout]
    result: int
    externals: dict[str, int]  # each declared name's type
    external_places: dict[str, Place]
    places: list[Place | None]  # where each fault or checkpoint is, by its number
    sizes: dict[str, int]  # what the engine must know of the code
    holders: list[str] = field(default_factory=list)  # what to name if memory runs out
    sites: list[Place | None] = field(default_factory=list)  # where each traced draw is

    @property
    def is_program(self) -> bool:
        """Whether it is run for what it prints, and so gives no samples."""
        return self.method == "program"

    def place(self, number: int) -> Place | None:
        """Where the fault or checkpoint of this number is, if anywhere."""
        return self.places[number] if 0 <= number < len(self.places) else None


@dataclass
class History:
    """What a filter found at each checkpoint that it reached."""

    places: "NDArray[np.int64]"  # into `Image.places`
    ess: "NDArray[np.float64]"
    log_z_increments: "NDArray[np.float64]"
    survivors: "NDArray[np.int64]"  # particles with offspring; all of them if not resampled

    @staticmethod
    def empty() -> "History":
        import numpy as np

        whole, real = np.zeros(0, np.int64), np.zeros(0)
        return History(whole, real, real, whole)


class Overflowed(NamedTuple):
    """How many executions of a model got weight zero by overflow, and one place where they did."""

    executions: int = 0
    place: Place | None = None

    @staticmethod
    def total(parts: "Iterable[Overflowed]") -> "Overflowed":
        counted = [part for part in parts if part.executions]
        place = counted[0].place if counted else None
        return Overflowed(sum(part.executions for part in counted), place)


@dataclass
class RawRun:
    log_z: float | None  # None for MCMC
    ess: float
    log_weights: "NDArray[np.float64]"  # unnormalised; a row of `words` is junk where -inf
    words: "NDArray[np.int64]"  # one row per sample, laid out as `Image.result`
    history: History
    died_at: Place | None  # where the last particles died, if all did
    memory: object  # keeps alive what `words` points into
    diagnostics: dict[str, float]  # those of the method, such as "acceptance"
    group: int = 1  # so many consecutive samples come from one filter, and live or die together
    shuffled: bool = False  # it resampled at every checkpoint, and copies are not side by side
    overflowed: Overflowed = field(default_factory=Overflowed)
    divergences: "list[Place | None]" = field(default_factory=list)  # what each is blamed on
