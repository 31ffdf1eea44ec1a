"""The table of inference methods: how a model is compiled for each, and what runs it."""

from dataclasses import dataclass, field
from enum import Enum, auto


class Traced(Enum):
    """Which draws go into the trace that a sampler moves."""

    NOTHING = auto()
    ALL = auto()  # that bear on the weight
    PARAMETERS = auto()  # a filter makes the rest
    EITHER = auto()  # the parameters if the rest are simulated from them, and otherwise all


@dataclass(frozen=True)
class Method:
    """`runner` names a function of a `Workers` and a number of runs, which gives those runs."""

    name: str
    runner: str
    particles: int = 10_000  # the default
    runs: int = 1
    traced: Traced = Traced.NOTHING
    has_checkpoints: bool = True
    has_lanes: bool = True  # whether its filters may run several particles to an instruction
    is_alive: bool = False  # whether its filter retries a particle that dies
    is_one_filter: bool = False
    uses_kernels: bool = False  # those of `assumeDrift`
    gives_log_z: bool = True
    needs_gradient: bool = False
    # What `infer (Default ())` calls in `inference/infer.mc`, and with which fields. Where there
    # is no function it does as under `auto`.
    in_infer: str | None = None
    infer_fields: dict[str, int] = field(default_factory=dict)


_FILTERS = "corepl.inference.filters:run_filters"

AUTO = Method("auto", "corepl.inference.settling:settle", in_infer="bootstrapFilter")
WEIGHTING = Method("is-lw", _FILTERS, has_checkpoints=False, in_infer="bootstrapFilter")
BOOTSTRAP = Method("smc-bpf", _FILTERS, is_one_filter=True, in_infer="bootstrapFilter")
ALIVE = Method(
    "smc-apf", _FILTERS, has_lanes=False, is_alive=True, is_one_filter=True, in_infer="aliveFilter"
)
NESTED = Method("smc-nested", "corepl.inference.nested:run_nested", 4000, traced=Traced.PARAMETERS)
TEMPERED = Method(
    "smc-tempered", "corepl.inference.tempering:run_tempered", 500, runs=16, traced=Traced.EITHER
)
PIMH = Method(
    "pmcmc-pimh",
    "corepl.inference.chains:run_pimh",
    500,
    gives_log_z=False,
    in_infer="filterChain",
    infer_fields={"particles": 100, "subsample": True},
)
PMMH = Method(
    "pmcmc-pmmh",
    "corepl.inference.chains:run_pmmh",
    0,  # it chooses
    runs=4,
    traced=Traced.PARAMETERS,
    gives_log_z=False,
)
LIGHTWEIGHT = Method(
    "mcmc-lightweight",
    "corepl.inference.chains:run_lightweight",
    100_000,
    traced=Traced.ALL,
    has_checkpoints=False,
    uses_kernels=True,
    gives_log_z=False,
    in_infer="countedLightweightChain",
)
NUTS = Method(
    "mcmc-nuts",
    "corepl.inference.chains:run_nuts",
    1000,
    runs=4,
    traced=Traced.ALL,
    has_checkpoints=False,
    gives_log_z=False,
    needs_gradient=True,
    in_infer="nutsChain",
)
# A file that uses `infer`, or runs its tests. Its count is that of `infer (Default ())`.
PROGRAM = Method(
    "program",
    _FILTERS,
    5000,
    has_checkpoints=False,
    has_lanes=False,
    gives_log_z=False,
)

_CHAINS = PIMH, PMMH, LIGHTWEIGHT, NUTS
# Those that a user may name.
METHODS = {
    method.name: method
    for group in ((AUTO, WEIGHTING, BOOTSTRAP, ALIVE, NESTED, TEMPERED), _CHAINS)
    for method in group
}


def method_named(name: str) -> Method:
    return PROGRAM if name == PROGRAM.name else METHODS[name]
