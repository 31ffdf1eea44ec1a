"""Regressions and other models of independent observations."""

from itertools import product

import numpy as np
from family import Family, columns, records, rounded
from quadrature import Moments, either, integrate
from scipy import special, stats


class Bioassay(Family, name="bioassay"):
    seconds = 3

    def simulate(self, rng):
        doses = np.linspace(-1, 1, 5)
        deaths = rng.binomial(8, special.expit(0.3 + 2.5 * doses))
        return {"batches": records(logDose=doses, animals=[8] * 5, deaths=deaths)}

    def solve(self, fineness, batches):
        def fit(intercept, slope):
            logs = sum(
                stats.binom.logpmf(deaths, animals, special.expit(intercept + slope * dose))
                for dose, animals, deaths in zip(*table, strict=True)
            )
            return logs, {"intercept": intercept, "slope": slope}

        table = list(columns(batches, "logDose", "animals", "deaths"))
        return integrate(fit, [stats.norm(0, 2.5), stats.norm(0, 5)], 80 * fineness)

    def cut_down(self, batches):
        return {"batches": batches}


class Hospitals(Family, name="hospitals"):
    """Given the centre and spread, each hospital's logit is integrated on its own."""

    seconds = 10

    def simulate(self, rng):
        operations = rng.integers(40, 800, 30)
        deaths = rng.binomial(operations, special.expit(rng.normal(-2.6, 0.35, 30)))
        order = np.argsort(deaths / operations)
        return {"hospitals": records(operations=operations[order], deaths=deaths[order])}

    def solve(self, fineness, hospitals):
        scores, step = np.linspace(-8, 8, round(200 * fineness), retstep=True)

        def fit(centre, spread):
            risks = special.expit(centre[..., None] + spread[..., None] * scores)
            masses = [
                stats.binom.pmf(h["deaths"], h["operations"], risks) * stats.norm.pdf(scores) * step
                for h in hospitals
            ]
            mean, square = ((masses[0] * risks**k).sum(-1) / masses[0].sum(-1) for k in (1, 2))
            parts = {"centre": centre, "spread": spread, "first": Moments(mean, square - mean**2)}
            return sum(np.log(mass.sum(-1)) for mass in masses), parts

        return integrate(fit, [stats.norm(0, 10), stats.expon()], 50 * fineness)

    def cut_down(self, hospitals):
        return {"hospitals": records(operations=[12, 20, 9], deaths=[1, 7, 2])}


class SortedZeros(Family, name="sorted_zeros"):
    seconds = 6

    def simulate(self, rng):
        return {"eggs": sorted((rng.poisson(1.6, 300) * (rng.random(300) > 0.35)).tolist())}

    def solve(self, fineness, eggs):
        def fit(immune, burden):
            logs = sum(
                hosts * np.log(immune * (n == 0) + (1 - immune) * stats.poisson.pmf(n, burden))
                for n, hosts in zip(*np.unique(eggs, return_counts=True), strict=True)
            )
            return logs, {"immune": immune, "burden": burden}

        return integrate(fit, [stats.uniform(), stats.gamma(2, scale=2)], 100 * fineness)

    def cut_down(self, eggs):
        return {"eggs": eggs[::40]}


class CensoredSurvival(Family, name="censored_survival"):
    """The chance that a drawn lifetime is long enough is the survival function."""

    seconds = 20

    def simulate(self, rng):
        lifetimes, exits = 12 * rng.weibull(1.7, 80), rng.uniform(2, 30, 80)
        patients = records(time=rounded(np.minimum(lifetimes, exits), 2), died=lifetimes < exits)
        return {"patients": sorted(patients, key=lambda patient: patient["time"])}

    def solve(self, fineness, patients):
        def fit(shape, scale):
            law = stats.weibull_min(shape, scale=scale)
            logs = sum((law.logpdf if p["died"] else law.logsf)(p["time"]) for p in patients)
            return logs, {"shape": shape, "scale": scale}

        priors = [stats.lognorm(0.5), stats.lognorm(1, scale=np.exp(2))]
        return integrate(fit, priors, 80 * fineness)

    def cut_down(self, patients):
        return {"patients": patients[::10]}


def linear_model(design, y, prior_sd, noise):
    """The log likelihood with Gaussian slopes integrated out, and the moments of each slope."""
    left, singular, right = np.linalg.svd(design, full_matrices=False)
    along = y @ left
    across = y @ y - (along**2).sum(-1)
    sds = np.hypot(noise[..., None], prior_sd * singular)
    logs = stats.norm.logpdf(along, 0, sds).sum(-1) - across / (2 * noise**2)
    logs -= (len(y) - singular.shape[-1]) * np.log(np.sqrt(2 * np.pi) * noise)
    means = np.einsum("...k,...kj", along * singular * (prior_sd / sds) ** 2, right)
    variances = np.einsum("...k,...kj", (prior_sd * noise[..., None] / sds) ** 2, right**2)
    return logs, means, variances


class Dugongs(Family, name="dugongs"):
    """Given the decay and the precision, the model is linear."""

    seconds = 15

    def simulate(self, rng):
        ages = np.sort(rng.uniform(1, 32, 27)).round(1)
        lengths = rng.normal(2.65 - 0.97 * 0.87**ages, 0.09)
        return {"ages": ages.tolist(), "lengths": rounded(lengths, 2)}

    def solve(self, fineness, ages, lengths):
        def fit(decay, precision):
            shortfall = decay[..., None] ** np.array(ages)
            design = np.stack([np.ones_like(shortfall), -shortfall], axis=-1)
            noise = precision**-0.5
            logs, _, _ = linear_model(design, np.array(lengths), 1000, noise)
            return logs, {"decay": decay, "noise": noise}

        return integrate(fit, [stats.uniform(), stats.gamma(0.001, scale=1000)], 400 * fineness)

    def cut_down(self, ages, lengths):
        return {"ages": [1, 2, 3, 5, 9, 20], "lengths": [-900, 300, -200, 1100, 400, 1300]}


class VariableSelection(Family, name="variable_selection"):
    """A sum over the 2,048 subsets, each a linear model with unknown noise."""

    seed = 5
    seconds = 20

    def simulate(self, rng):
        x = rng.normal(size=(50, 11))
        x[:, 1] = x[:, 0] + 0.08 * x[:, 1]
        y = rng.normal(x @ [1, 1, 2, -1.5, 0, 0.3, 1.2, -0.8, 0.9, 0, -2], 0.6)
        return {"rows": records(x=rounded(x, 2), y=rounded(y, 2))}

    def solve(self, fineness, rows):
        x, y = columns(rows, "x", "y")

        def given(chosen):
            def fit(noise):
                logs, means, variances = linear_model(x[:, chosen], y, 10, noise)
                first = Moments(means[:, 0], variances[:, 0]) if chosen[0] else 0.0
                log_prior = stats.bernoulli.logpmf(chosen, 0.3).sum()
                return logs + log_prior, {"size": sum(chosen), "first": first, "noise": noise}

            return integrate(fit, [stats.expon()], 50 * fineness)

        return either([given(chosen) for chosen in product([False, True], repeat=x.shape[1])])

    def cut_down(self, rows):
        return {"rows": [{"x": row["x"][1:4], "y": row["y"]} for row in rows[:5]]}


class Lighthouse(Family, name="lighthouse"):
    seconds = 10

    def simulate(self, rng):
        return {"flashes": rounded(400 + 2 * rng.standard_cauchy(16), 2)}

    def solve(self, fineness, flashes):
        def fit(along, offshore):
            logs = sum(stats.cauchy.logpdf(x, along, offshore) for x in flashes)
            return logs, {"along": along, "offshore": offshore}

        return integrate(fit, [stats.cauchy(), stats.halfcauchy()], 400 * fineness)

    def cut_down(self, flashes):
        return {"flashes": [x - 397 for x in flashes[:6]]}
