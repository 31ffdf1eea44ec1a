"""What the compiler did with a random variable."""

from typing import NamedTuple

from corepl.errors import Place

SAMPLED, PRUNED = "sampled", "pruned"
DELAYED_STATICALLY, DELAYED_DYNAMICALLY = "delayed statically", "delayed dynamically"


class Fate(NamedTuple):
    name: str
    place: Place
    fate: str
    reason: str
    decided_at: Place | None
