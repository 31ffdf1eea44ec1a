"""The state-space models in Chopin's `particles` package."""

import numpy as np
import particles
from particles import distributions, state_space_models
from scipy import stats


class LocalLevel(state_space_models.StateSpaceModel):
    def PX0(self):
        return distributions.Normal(1000.0, 300.0)

    def PX(self, t, xp):
        return distributions.Normal(xp, 38.0)

    def PY(self, t, xp, x):
        return distributions.Normal(x, 123.0)


def nile_plain(flows):
    return state_space_models.Bootstrap(LocalLevel(), flows)


def volatility(returns):
    # This starts from the stationary law, whose sd of 0.8006 the example rounds to 0.8.
    model = state_space_models.StochVol(mu=-1.0, rho=0.95, sigma=0.25)
    return state_space_models.Bootstrap(model, returns)


class Series(particles.FeynmanKac):
    """A model whose first state is `start` moved once."""

    def __init__(self, **data):
        (self.series,) = data.values()
        super().__init__(len(self.series))

    def M0(self, N):
        return self.M(0, self.start(N))


class Outbreak(Series):
    def start(self, n):
        rates = np.random.beta([2, 2, 4], [2, 4, 2], (n, 3))
        return np.column_stack([np.tile([57, 3, 0], (n, 1)), rates])

    def M(self, t, xp):
        susceptible, infectious = xp[:, :2].T.astype(int)
        exposed = np.random.binomial(susceptible, -np.expm1(-3 * infectious / 60))
        infected = np.random.binomial(exposed, xp[:, 3])
        infectious += infected - np.random.binomial(infectious, xp[:, 4])
        return np.column_stack([susceptible - infected, infectious, infected, xp[:, 3:]])

    def logG(self, t, xp, x):
        return stats.binom.logpmf(self.series[t], x[:, 2], x[:, 5])


class Bearings(Series):
    def start(self, n):
        return np.random.normal([20, 0, 0.2, 0.1], [1, 1, 0.05, 0.05], (n, 4))

    def M(self, t, xp):
        velocity = xp[:, 2:] + np.random.normal(0, 0.01, (len(xp), 2))
        return np.column_stack([xp[:, :2] + velocity, velocity])

    def logG(self, t, xp, x):
        return distributions.Normal(np.arctan2(x[:, 1], x[:, 0]), 0.05).logpdf(self.series[t])


PROGRAMS = {
    "nile_plain": nile_plain,
    "volatility": volatility,
    "outbreak_plain": Outbreak,
    "bearings": Bearings,
}


def prepare(program, count, data):
    model = PROGRAMS[program](**data)

    def run(seed, count=count):
        np.random.seed(seed)
        smc = particles.SMC(fk=model, N=count, collect="off")
        smc.run()
        return float(smc.logLt)

    run(0, 100)  # its resampler is compiled on first use
    return run
