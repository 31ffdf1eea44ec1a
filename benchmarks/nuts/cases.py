"""What is compared: each model's quantities, the length of its chains and the peers' settings."""

from pathlib import Path
from typing import NamedTuple

from nuts import simulated

MODELS = Path(__file__).resolve().parent.parent / "models" / "smooth"


class Plan(NamedTuple):
    chains: int = 2
    warm_up: int = 1000  # of the peers; corepl chooses its own
    draws: int = 1000
    seed: int = 1

    @property
    def seeds(self) -> range:
        return range(self.seed * self.chains, (self.seed + 1) * self.chains)

    def scaled(self, scale: float) -> "Plan":
        warm_up, draws = (max(20, round(scale * count)) for count in (self.warm_up, self.draws))
        return self._replace(warm_up=warm_up, draws=draws)


class Case(NamedTuple):
    name: str
    quantities: str  # the fields of the CorePPL model's result, which the peers name alike
    plan: Plan = Plan()
    dense: bool = False  # whether the peers adapt a dense mass matrix
    start: dict | None = None  # where the peers' chains start, if not at random

    def source(self, suffix: str) -> Path:
        return MODELS / f"{self.name}{suffix}"

    def data(self) -> dict:
        return getattr(simulated, self.name)()


# From a random start, a chain may stay in a minor mode that has the wrong period.
_NEAR_PRIOR = {"theta": [1.0, 0.05, 1.0, 0.05], "z_init": [30.0, 5.0], "sigma": [0.5, 0.5]}

_CASES = [
    Case("eight_schools", "mean spread effects"),
    Case("logistic", "slopes"),
    Case("poisson_groups", "mean spread log_rates"),
    Case("level_shift", "start log_rates"),
    Case("gaussian_process", "rho alpha f", dense=True),
    Case("regions", "mu_a sd_a mu_r sd_r phi a r"),
    Case("lotka_volterra", "theta z_init sigma", dense=True, start=_NEAR_PRIOR),
    Case("item_response", "sigma_theta sigma_a sigma_b mu_b theta a b"),
    Case("renewal", "sd phi seed r0 r", dense=True),
    Case("volatility", "mean memory shock start levels"),
    Case("many_groups", "mean spread slope intercepts", Plan(1, 500, 500)),
    Case("many_rows", "intercept slopes", Plan(1, 300, 300)),
]
CASES = {case.name: case for case in _CASES}
