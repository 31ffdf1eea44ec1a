"""The cores and memory that this process may use.

A machine is shared out by affinity masks, by `ulimit`, and by control groups, as in a container or
a batch job. The limit of a control group also holds for all the groups inside it.
"""

import math
import mmap
import os
import resource
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

MEGABYTE = 1 << 20

_MEMBERSHIP, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_CACHE_ENTRIES = ("inactive_file", "active_file", "slab_reclaimable")
# A file with a limit, that with the use, and the entries of `memory.stat` for use that is cache.
_MEMORY_FILES = (
    ("memory.max", "memory.current", _CACHE_ENTRIES),
    ("memory.high", "memory.current", _CACHE_ENTRIES),
    (
        "memory.limit_in_bytes",
        "memory.usage_in_bytes",
        ("total_inactive_file", "total_active_file"),
    ),
)
# Until a process is this large, asking what the machine has free takes longer than its work.
_SMALL_PROCESS = 256 * MEGABYTE
_ALL_ADDRESSES = 1 << 44


class _MemoryGroup(NamedTuple):
    limit: int
    use: Path
    cache_entries: tuple[str, ...]

    def spare(self) -> int:
        statistics = _words(self.use.with_name("memory.stat"))
        entries = dict(zip(statistics[::2], statistics[1::2], strict=True))
        cached = sum(int(entries.get(name, 0)) for name in self.cache_entries)
        return self.limit - sum(_numbers(self.use)) + cached


def _words(path: Path) -> list[str]:
    try:
        return path.read_text().split()
    except OSError:
        return []


def _numbers(path: Path) -> list[int]:
    """The numbers in a control group's file.

    A limit that is not set reads `max` or -1, and gives none.
    """
    return [int(word) for word in _words(path) if word.isdigit()]


def _group_folders(controller: str) -> Iterator[Path]:
    """The folders of this process's control groups and those around them, in cgroup v1 and v2."""
    roots = {"": _GROUPS, controller: _GROUPS / controller}
    yield from roots.values()
    for line in _words(_MEMBERSHIP):
        controllers, _, name = line.partition(":")[2].partition(":")
        group = Path(name.lstrip("/"))
        for root in (roots[each] for each in controllers.split(",") if each in roots):
            yield from (root / outer for outer in (group, *group.parents) if outer.name)


def _machine_memory() -> int:
    return os.sysconf("SC_PHYS_PAGES") * mmap.PAGESIZE


@cache
def _memory_groups() -> list[_MemoryGroup]:
    return [
        _MemoryGroup(limit, folder / use_file, cache_entries)
        for folder in _group_folders("memory")
        for limit_file, use_file, cache_entries in _MEMORY_FILES
        for limit in _numbers(folder / limit_file)
        if limit < _machine_memory()
    ]


@cache
def _core_quotas() -> list[int]:
    quotas = []
    for folder in _group_folders("cpu"):
        old_files = folder / "cpu.cfs_quota_us", folder / "cpu.cfs_period_us"
        match [number for file in (folder / "cpu.max", *old_files) for number in _numbers(file)]:
            case [time, period]:
                quotas.append(math.ceil(time / period))
    return quotas


def _ulimit(kind: int) -> int:
    limit, _ = resource.getrlimit(kind)
    return _ALL_ADDRESSES if limit == resource.RLIM_INFINITY else min(limit, _ALL_ADDRESSES)


def usable_cores() -> int:
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min([allowed or 1, *_core_quotas()])


def memory_limit() -> int:
    """The most bytes that the process could ever have resident."""
    limits = (group.limit for group in _memory_groups())
    return min(_machine_memory(), _ulimit(resource.RLIMIT_RSS), *limits)


def resident_memory() -> int:
    """The bytes that the process has resident; while it is small, the most that it has had."""
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peak *= 1 if sys.platform == "darwin" else 1024
    if peak < _SMALL_PROCESS:
        return peak
    import psutil

    return int(psutil.Process().memory_info().rss)


def spare_memory() -> int:
    """The bytes that it can take now, beyond what it and other processes have."""
    resident = resident_memory()
    spare = min([memory_limit() - resident, *(group.spare() for group in _memory_groups())])
    if resident < _SMALL_PROCESS:
        return spare
    import psutil

    return min(spare, int(psutil.virtual_memory().available + psutil.swap_memory().free))


def free_address_space() -> int:
    """The bytes that it can still reserve under `ulimit -v` and `ulimit -d`."""
    pages = _numbers(Path("/proc/self/statm")) or [0] * 6
    return min(
        _ulimit(resource.RLIMIT_AS) - pages[0] * mmap.PAGESIZE,
        _ulimit(resource.RLIMIT_DATA) - pages[5] * mmap.PAGESIZE,
    )


def in_units(amount: float) -> str:
    """A number of bytes as text, such as "1.5 GB"."""
    for unit in "bytes", "kB", "MB", "GB", "TB", "PB":
        if amount < 999.5 or unit == "PB":
            break
        amount /= 1000
    return f"{amount:.3g} {unit}"
