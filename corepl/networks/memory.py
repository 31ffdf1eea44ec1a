"""Whether a query's tables fit in memory."""

from corepl.errors import DataError
from corepl.resources import free_address_space, in_units, spare_memory

# Asking the system takes longer than a small query.
_ALWAYS_AVAILABLE = 2**26
_USABLE_SHARE = 0.8


def _usable_bytes() -> float:
    return _USABLE_SHARE * max(0, min(spare_memory(), free_address_space()))


def fits(needed: float, limit: float | None) -> bool:
    if limit is not None:
        return needed <= limit
    return needed <= _ALWAYS_AVAILABLE or needed <= _usable_bytes()


def check_fits(needed: float, limit: float | None) -> None:
    if not fits(needed, limit):
        raise DataError(
            f"the tables of this query need at least {in_units(needed)} of memory, "
            f"but the limit is {in_units(_usable_bytes() if limit is None else limit)}"
        )
