"""The choices that shape compiled code, and those of one run."""

from typing import NamedTuple

METHODS = ("auto", "is-lw", "smc-bpf", "smc-apf", "smc-nested", "pmcmc-pimh", "mcmc-lightweight")
DELAYS = ("auto", "none", "static", "dynamic")
PRUNINGS = ("auto", "off", "marked")
RESAMPLINGS = ("auto", "manual", "likelihood", "align")


class CompileOptions(NamedTuple):
    method: str = "auto"
    delay: str = "auto"
    prune: str = "auto"
    resample: str = "auto"
    test: bool = False


class RunSettings(NamedTuple):
    particles: int
    seed: int
    threads: int
    resample_frac: float = 0.5
    iterations: int | None = None
