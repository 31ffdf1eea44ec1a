"""Whether a query's tables fit in memory."""

import contextlib
import resource
from pathlib import Path

import psutil

from corepl.errors import DataError

# Asking the system takes longer than a small query.
_ALWAYS_AVAILABLE = 2**26
_USABLE_SHARE = 0.8
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def _usable_bytes() -> float:
    limits = [psutil.virtual_memory().available]
    with contextlib.suppress(OSError, ValueError):
        limits.append(int(_CONTAINER_LIMIT.read_text()))
    address_space, _ = resource.getrlimit(resource.RLIMIT_AS)
    if address_space != resource.RLIM_INFINITY:
        limits.append(address_space - psutil.Process().memory_info().vms)
    return _USABLE_SHARE * float(min(limits))


def fits(needed: float, limit: float | None) -> bool:
    if limit is not None:
        return needed <= limit
    return needed <= _ALWAYS_AVAILABLE or needed <= _usable_bytes()


def check_fits(needed: float, limit: float | None) -> None:
    if not fits(needed, limit):
        raise DataError(
            f"the tables of this query need at least {_in_units(needed)} of memory, "
            f"but the limit is {_in_units(_usable_bytes() if limit is None else limit)}"
        )


def _in_units(amount: float) -> str:
    for unit in "bytes", "kB", "MB", "GB", "TB", "PB":
        if amount < 999.5 or unit == "PB":
            break
        amount /= 1000
    return f"{amount:.3g} {unit}"
