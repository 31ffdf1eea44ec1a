"""What a system's run gives, and the clock by which all are timed."""

import resource
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np


class Chain(NamedTuple):
    draws: dict[str, np.ndarray]  # for each quantity, a row for each draw
    warm_up_seconds: float
    sampling_seconds: float
    divergences: int | None  # None if the system does not say


class Chains(NamedTuple):
    version: str
    compile_seconds: float
    chains: list[Chain]


def _cpu_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def timed(action: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    """An action's value, and the CPU seconds that it took in this process and its children."""
    start = _cpu_seconds()
    value = action(*arguments)
    return value, _cpu_seconds() - start
