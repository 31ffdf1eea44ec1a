"""Time series: latent paths, simulated processes and an equation."""

from itertools import pairwise

import numpy as np
from family import Family, rounded
from quadrature import Moments, forward, integrate, point_by_point, total
from scipy import special, stats


def gaussian_moves(means, sd, states):
    """For each mean, the mass that a Gaussian gives to each of evenly spaced states."""
    scores = (states - means[:, None]) / sd
    # Subnormal numbers would slow the filter a hundredfold.
    densities = np.exp(-0.5 * np.minimum(scores**2, 400))
    return densities * (states[1] - states[0]) / (sd * np.sqrt(2 * np.pi))


class Kitagawa(Family, name="kitagawa"):
    """A filter on a grid of states."""

    seconds = 4

    @staticmethod
    def drift(x, time):
        return x / 2 + 25 * x / (1 + x * x) + 8 * np.cos(1.2 * time)

    def simulate(self, rng):
        path = [rng.normal(0, 2)]
        for time in range(1, 41):
            path.append(rng.normal(self.drift(path[-1], time), np.sqrt(10)))
        return {"readings": rounded(rng.normal(np.square(path[1:]) / 20, 1))}

    def solve(self, fineness, readings):
        states, step = np.linspace(-40, 40, round(800 * fineness), retstep=True)
        times = range(1, len(readings) + 1)
        moves = (gaussian_moves(self.drift(states, t), np.sqrt(10), states) for t in times)
        likelihoods = (stats.norm.pdf(y, states**2 / 20) for y in readings)
        start = stats.norm.pdf(states, 0, 2) * step
        return total(forward(start, moves, likelihoods), result=states)

    def cut_down(self, readings):
        return {"readings": readings[:3]}


class NoisyAutoregression(Family, name="noisy_autoregression"):
    """Kalman's filter at each point of a grid over the parameters."""

    seconds = 30
    check_delay = "auto"  # the weights of sampled paths have infinite variance, as noise nears 0

    def simulate(self, rng):
        path = [0.0]
        for _ in range(600):
            path.append(rng.normal(0.9 * path[-1], 0.005))
        return {"readings": rounded(rng.normal(path[1:], 0.008), 4)}

    def solve(self, fineness, readings):
        def fit(memory, shock, noise):
            mean, variance, logs = 0.0, 1.0, 0.0
            for y in readings:
                mean, variance = memory * mean, memory**2 * variance + shock**2
                spread = variance + noise**2
                logs = logs - 0.5 * (np.log(2 * np.pi * spread) + (y - mean) ** 2 / spread)
                mean, variance = mean + variance / spread * (y - mean), variance * noise**2 / spread
            return logs, {"memory": memory, "noise": noise, "level": Moments(mean, variance)}

        return integrate(fit, [stats.uniform(-1, 2), stats.expon(), stats.expon()], 50 * fineness)

    def cut_down(self, readings):
        return {"readings": [100 * y for y in readings[:12]]}


class OutbreakWeeks(Family, name="outbreak_weeks"):
    """The forward algorithm at each point of a grid over the parameters."""

    seconds = 30

    def simulate(self, rng):
        outbreak = np.cumsum(rng.random(400) > 0.95) % 2
        return {"cases": rng.poisson(12 + 9 * outbreak).tolist()}

    def solve(self, fineness, cases):
        def fit(stay, baseline, excess):
            outbreak, logs = 0.5, 0.0
            for count in cases:
                high = outbreak * stats.poisson.pmf(count, baseline + excess)
                both = high + (1 - outbreak) * stats.poisson.pmf(count, baseline)
                logs = logs + np.log(both)
                outbreak = (high * stay + (both - high) * (1 - stay)) / both
            return logs, {"stay": stay, "baseline": baseline, "excess": excess}

        priors = [stats.beta(4, 1), stats.expon(scale=100), stats.expon(scale=200)]
        return integrate(fit, priors, 40 * fineness)

    def cut_down(self, cases):
        return {"cases": [12, 20, 150, 170, 15]}


class Ricker(Family, name="ricker"):
    """A filter on a grid of log sizes, at each point of a grid over the parameters."""

    seconds = 45

    def simulate(self, rng):
        sizes = [1.0]
        for _ in range(120):
            sizes.append(sizes[-1] * np.exp(3.2 - sizes[-1] + rng.normal(0, 0.3)))
        return {"counts": rng.poisson(10 * np.array(sizes[1:])).tolist()}

    def solve(self, fineness, counts):
        step = 0.04 / fineness
        states = step * np.arange(round(-18 / step), round(4 / step))
        likelihoods = stats.poisson.pmf(np.array(counts)[:, None], 10 * np.exp(states))
        # Each count rules out most sizes, which the filter can skip.
        possible = (np.flatnonzero(row > 1e-16) for row in likelihoods)
        spans = [slice(indices[0], indices[-1] + 1) for indices in possible]
        likelihoods = [row[span] for row, span in zip(likelihoods, spans, strict=True)]

        def given(growth, shock):
            move = gaussian_moves(states + growth - np.exp(states), shock, states)
            moves = (move[pair] for pair in pairwise([states == 0, *spans]))
            return total(forward(np.ones(1), moves, likelihoods), growth=growth, shock=shock)

        priors = [stats.uniform(2, 2), stats.uniform(0.15, 0.45)]
        return integrate(point_by_point(given), priors, 24 * fineness)

    def cut_down(self, counts):
        return {"counts": counts[:3]}


class Carriage(Family, name="carriage"):
    """The forward algorithm over 0 to 50 carriers, at each point of a grid over the parameters."""

    seconds = 30

    def simulate(self, rng):
        path = [3]
        for _ in range(104):
            gained = rng.binomial(50 - path[-1], -np.expm1(-0.7 * path[-1] / 50))
            path.append(path[-1] + gained - rng.binomial(path[-1], 0.25))
        return {"positives": rng.binomial(path[1:], 0.7).tolist()}

    def solve(self, fineness, positives):
        states = np.arange(51)
        now = states[:, None]
        likelihoods = stats.binom.pmf(np.array(positives)[:, None], states, 0.7)

        def given(transmission, clearance):
            gained = stats.binom.pmf(states, 50 - now, -np.expm1(-transmission * now / 50))
            kept = stats.binom.pmf(states, now, 1 - clearance)
            move = np.array([np.convolve(*pair)[:51] for pair in zip(gained, kept, strict=True)])
            logs = forward(1.0 * (states == 3), [move] * len(positives), likelihoods)
            return total(logs, transmission=transmission, clearance=clearance, carriers=states)

        return integrate(
            point_by_point(given), [stats.expon(scale=10), stats.uniform()], 50 * fineness
        )

    def cut_down(self, positives):
        return {"positives": positives[:4]}


class Colony(Family, name="colony"):
    """Kendall's law: each cell's line dies out within a day, or has a geometric size."""

    seed = 2
    seconds = 45

    @staticmethod
    def chances(birth, death):
        """That a line dies out, and that a living line has just one cell."""
        growth = special.exprel(birth - death)
        return death * growth / (1 + birth * growth), 1 / (1 + birth * growth)

    def simulate(self, rng):
        extinct, single = self.chances(0.45, 0.42)
        census = [20]
        for _ in range(30):
            census.append(int(rng.geometric(single, rng.binomial(census[-1], 1 - extinct)).sum()))
        return {"census": census}

    def solve(self, fineness, census):
        def fit(birth, death):
            extinct, single = self.chances(birth, death)

            def chance(today, tomorrow):
                return sum(
                    stats.binom.pmf(lines, today, 1 - extinct)
                    * stats.nbinom.pmf(tomorrow - lines, lines, single)
                    for lines in range(1, today + 1)
                )

            logs = sum(np.log(chance(*days)) for days in pairwise(census))
            return logs, {"birth": birth, "death": death}

        return integrate(fit, [stats.uniform(), stats.uniform()], 80 * fineness)

    def cut_down(self, census):
        return {"census": census[:3]}


class EpidemicCurve(Family, name="epidemic_curve"):
    """The model's own Runge-Kutta steps, at each point of a grid over the two rates."""

    seconds = 15

    @staticmethod
    def infections(beta, gamma, days):
        def slope(x):
            flow = beta * x[0] * x[1] / 10_000
            return np.array([-flow, flow - gamma * x[1]])

        def half_day(x):
            k1 = slope(x)
            k2 = slope(x + k1 / 4)
            k3 = slope(x + k2 / 4)
            return x + (k1 + 2 * k2 + 2 * k3 + slope(x + k3 / 2)) / 12

        x = np.multiply.outer([9995.0, 5.0], np.ones_like(beta + gamma))
        for _ in range(days):
            before, x = x, half_day(half_day(x))
            yield before[0] - x[0]

    def simulate(self, rng):
        infections = np.array(list(self.infections(0.55, 0.3, 50)))
        return {"cases": rng.poisson(0.1 + 0.2 * infections).tolist()}

    def solve(self, fineness, cases):
        def fit(beta, gamma, reported):
            logs = -special.gammaln(np.add(cases, 1)).sum()
            for count, new in zip(cases, self.infections(beta, gamma, len(cases)), strict=True):
                mean = 0.1 + reported * new
                logs = logs + count * np.log(mean) - mean
            return logs, {"beta": beta, "gamma": gamma, "reported": reported}

        priors = [stats.uniform(0, 2), stats.uniform(), stats.beta(2, 2)]
        return integrate(fit, priors, 120 * fineness)

    def cut_down(self, cases):
        return {"cases": cases[:12]}
