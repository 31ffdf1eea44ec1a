"""One system's figures on one model, and whether two systems' answers agree."""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from nuts.chains import Chains

TARGET_ESS = 1000
FALSE_ALARMS = 0.001  # the chance that two right answers to a model are said to differ


class Measurement(NamedTuple):
    """Times are CPU seconds. Those of warm-up and sampling are totals over the chains."""

    version: str
    setup: str  # the data and the chains' lengths, without which figures cannot be compared
    chains: int
    compile_seconds: float
    warm_up_seconds: float
    sampling_seconds: float
    divergences: int | None
    ess: float
    slowest: str  # the quantity that has that ESS
    r_hat: float
    means: dict[str, tuple[float, float]]  # each with its Monte Carlo error

    @property
    def ess_per_second(self) -> float:
        return self.ess / (self.warm_up_seconds + self.sampling_seconds)

    @property
    def seconds_from_edit(self) -> float:
        """Compiling, one chain's warm-up, and enough sampling for the target ESS."""
        sampling = self.sampling_seconds * TARGET_ESS / self.ess if self.ess else math.inf
        return self.compile_seconds + self.warm_up_seconds / self.chains + sampling


def _columns(run: Chains) -> tuple[list[str], np.ndarray]:
    """The name of each number, and their values by chain, draw and number."""
    names, blocks = [], []
    for name in run.chains[0].draws:
        block = np.stack([chain.draws[name] for chain in run.chains])
        blocks.append(block := block.reshape(*block.shape[:2], -1))
        size = block.shape[2]
        names += [name] if size == 1 else [f"{name}[{index}]" for index in range(size)]
    return names, np.concatenate(blocks, axis=2)


def summarise(run: Chains, setup: str) -> Measurement:
    import arviz
    import xarray

    def statistic(function, values: np.ndarray, **options: str) -> np.ndarray:
        dataset = xarray.Dataset({"all": (("chain", "draw", "number"), values)})
        return function(dataset, **options)["all"].values

    names, values = _columns(run)
    # ArviZ gives a number that never moves a full ESS.
    stuck = (values == values[:, :1]).all(axis=1).any(axis=0)
    sizes = np.where(stuck, 0.0, np.nan_to_num(statistic(arviz.ess, values, method="bulk")))
    errors = statistic(arviz.mcse, values, method="mean")
    # ArviZ has no R-hat for a lone chain, so its halves are compared.
    half = values.shape[1] // 2
    several = values if len(values) > 1 else values[0, : 2 * half].reshape(2, half, -1)
    divergences = [chain.divergences for chain in run.chains]
    means = zip(values.mean(axis=(0, 1)).tolist(), errors.tolist(), strict=True)
    return Measurement(
        version=run.version,
        setup=setup,
        chains=len(run.chains),
        compile_seconds=run.compile_seconds,
        warm_up_seconds=sum(chain.warm_up_seconds for chain in run.chains),
        sampling_seconds=sum(chain.sampling_seconds for chain in run.chains),
        divergences=None if None in divergences else sum(divergences),
        ess=float(sizes.min()),
        slowest=names[sizes.argmin()],
        r_hat=float(statistic(arviz.rhat, several).max()),
        means=dict(zip(names, means, strict=True)),
    )


class Gap(NamedTuple):
    """The widest gap between two systems' posterior means, in standard errors."""

    quantity: str
    errors: float
    allowed: float

    @property
    def is_too_wide(self) -> bool:
        return self.errors > self.allowed


def widest_gap(one: Measurement, other: Measurement) -> Gap:
    """The allowance grows with the number of means, since the widest of many is wide by chance."""
    gaps = {}
    for name in one.means | other.means:
        (a, a_error), (b, b_error) = (m.means.get(name, (math.nan, 0)) for m in (one, other))
        gap = abs(a - b) / (math.hypot(a_error, b_error) or math.nan)
        gaps[name] = math.inf if math.isnan(gap) else gap
    widest = max(gaps, key=gaps.__getitem__)
    return Gap(widest, gaps[widest], -NormalDist().inv_cdf(FALSE_ALARMS / 2 / len(gaps)))
