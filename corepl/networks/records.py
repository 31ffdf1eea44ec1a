"""The arrays of records that the native code works on."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Records = NDArray[Any]
Integers = NDArray[np.int64]

NONE = -1
# The potential numbered 0 is the constant one.
ONE = 0


def _record(**fields: type) -> np.dtype[Any]:
    return np.dtype(list(fields.items()), align=True)


VARIABLE = _record(
    states=int,
    state=int,  # The observed state, or NONE.
    kept=bool,  # In the separator of the message under way.
    reached=bool,  # Evidence does not separate it from that separator.
    head=bool,
    uses=int,  # How many of the potentials at hand mention it.
    mark=int,
    slot=int,
    left_stride=int,
    right_stride=int,
    home=int,  # The clique whose separator, or else whole self, yields the posterior.
    home_entries=float,
    posterior=int,
)

# `first` and `last` always bound a slice of another array: here, the network's `members`.
TABLE = _record(first=int, last=int, start=int, conditional=bool, low=float, high=float)

CLIQUE = _record(
    parent=int,
    first_child=int,
    next_sibling=int,
    first=int,  # Its separator.
    last=int,
    first_table=int,
    last_table=int,
)

# A table restricted to the evidence, or the product of two earlier potentials with some variables
# summed out. Its true values are those in memory times 2**scale, and the positive ones in memory
# lie between 2**low and 2**high.
POTENTIAL = _record(
    first=int,  # Its axes, slowest first.
    last=int,
    entries=float,
    work=float,
    conditional=bool,  # It sums to one over its heads.
    table=int,
    left=int,
    right=int,
    bucket=int,
    next_in_bucket=int,
    last_use=int,
    start=int,
    size_class=int,
    next_free=int,
    low=float,
    high=float,
    scale=int,
)

AXIS = _record(variable=int, head=bool)
OFFSET = _record(left=int, right=int)
MESSAGE = _record(first=int, last=int)
COUNTS = _record(potentials=int, axes=int, sent=int, at_hand=int, constants=int, marks=int)


class Layout(NamedTuple):
    """A network on its join tree. Potential t + 1 is always the restriction of table t."""

    cliques: Records
    tables: Records
    members: Integers


class Order(NamedTuple):
    """The rule for choosing what to eliminate.

    Simple Propagation takes the potential whose key, times `sign`, is least.
    """

    lazy: bool
    sign: int
    in_separator: bool
    by_size: bool


class Schedule(NamedTuple):
    """The arithmetic that one query needs, in order."""

    counts: Records
    variables: Records
    potentials: Records
    axes: Records
    # Message 2c goes from clique c to its parent, and 2c + 1 back. Each is a slice of `sent`.
    messages: Records
    sent: Integers
    # The scalars whose product is the probability of the evidence.
    constants: Integers
    at_hand: Integers
    domain_nodes: Integers
    domain_graph: NDArray[np.bool_]
