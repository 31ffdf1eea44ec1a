"""The choices that shape compiled code, and those of one run."""

from typing import NamedTuple

DELAYS = ("auto", "none", "static", "dynamic")
PRUNINGS = ("auto", "off", "marked")
RESAMPLINGS = ("auto", "manual", "likelihood", "align")


class CompileOptions(NamedTuple):
    method: str = "auto"
    delay: str = "auto"
    prune: str = "auto"
    resample: str = "auto"
    test: bool = False
    traces_all: bool = False  # `auto` sets it, to try tempering with no filter inside
    weights_only: bool = False  # `auto` sets it, to see whether a weight follows any draw
    draws_switches: bool = False  # `auto` sets it, to search each sub-model on its own
    may_differentiate: bool = True  # `auto` compiles no gradient for tempering until it needs one


class RunSettings(NamedTuple):
    particles: int
    seed: int
    threads: int
    resample_frac: float = 0.5
    iterations: int | None = None


class Goal(NamedTuple):
    """What `auto` works towards."""

    accuracy: float = 0.2  # the standard error of log Z
    ess: float = 1000  # of every reported number
    max_seconds: float = 600
