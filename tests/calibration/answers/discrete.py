"""Models whose answer is a finite sum: over partitions, orders, sizes or times."""

import numpy as np
from family import Family, columns, records, rounded
from quadrature import Answer, Moments, total
from scipy import integrate, special, stats


class Restaurant(Family, name="restaurant"):
    """A sum over all partitions, by dynamic programming over the subsets of the readings."""

    seconds = 15

    def simulate(self, rng):
        means = np.repeat([-21.0, -19.2, 3.0, 5.0, 30.0], [3, 3, 4, 3, 1])
        return {"readings": sorted(rounded(rng.normal(means, 0.5), 2)), "reach": 500.0}

    def solve(self, fineness, readings, reach):
        count = len(readings)
        subsets = np.arange(2**count)
        members = subsets[:, None] >> np.arange(count) & 1
        one_table = np.array(
            [0.0, *(self.table(np.compress(m, readings), reach) for m in members[1:])]
        )
        # For each subset, the mass of its partitions into each number of tables.
        masses = np.zeros((len(subsets), count + 1))
        masses[0, 0] = 1
        for subset in subsets[1:]:
            within = subsets[: subset + 1]
            tables = within[(within & ~subset == 0) & (within & subset & -subset != 0)]
            masses[subset, 1:] = one_table[tables] @ masses[subset - tables, :-1]
        return total(np.log(masses[-1] / special.factorial(count)), result=np.arange(count + 1))

    @staticmethod
    def table(ys, reach):
        """A table's factor in the prior, times the likelihood with its mean integrated out."""
        size, sd = len(ys), 0.5 / np.sqrt(len(ys))
        at_best = np.exp(-0.5 * size * ys.var() / 0.5**2) / (0.5 * np.sqrt(2 * np.pi)) ** size
        inside = special.ndtr((reach - ys.mean()) / sd) - special.ndtr((-reach - ys.mean()) / sd)
        return special.gamma(size) * at_best * np.sqrt(2 * np.pi) * sd * inside / (2 * reach)

    def cut_down(self, readings, reach):
        return {"readings": readings[7:12], "reach": 6.0}


class MonotoneRisks(Family, name="monotone_risks"):
    """The integral over ordered risks is a chain of running integrals, from either end."""

    seconds = 15

    def simulate(self, rng):
        toxic = rng.binomial(20, [0.03, 0.05, 0.06, 0.1, 0.12, 0.2, 0.22, 0.35, 0.5])
        return {"cohorts": records(treated=[20] * 9, toxic=toxic)}

    def solve(self, fineness, cohorts):
        risks, step = np.linspace(0, 1, round(20_000 * fineness), retstep=True)
        treated, toxic = columns(cohorts, "treated", "toxic")
        likelihoods = stats.binom.pmf(toxic[:, None], treated[:, None], risks)

        def below(rows):
            mass = np.ones_like(risks)
            for row in rows:
                mass = integrate.cumulative_trapezoid(mass * row, dx=step, initial=0)
            return mass

        def marginal(dose):
            above = below(likelihoods[:dose:-1, ::-1])[::-1]
            masses = below(likelihoods[:dose]) * likelihoods[dose] * above * step
            masses[[0, -1]] /= 2
            return total(np.log(masses), risk=risks)

        doses = {"lowest": 0, "middle": len(cohorts) // 2, "highest": len(cohorts) - 1}
        parts = {name: marginal(dose).parts["risk"] for name, dose in doses.items()}
        return Answer(marginal(0).log_z, parts)

    def cut_down(self, cohorts):
        return {"cohorts": cohorts[::4]}


class Removal(Family, name="removal"):
    """For each number of fish, the chance of capture has a Beta posterior."""

    seconds = 10

    def simulate(self, rng):
        catches = rng.multinomial(600, [*(0.25 * 0.75 ** np.arange(6)), 0.75**6])[:-1]
        return {"most": 2_000_000, "catches": catches.tolist()}

    def solve(self, fineness, most, catches):
        fish = np.arange(sum(catches), most + 1)
        escapes = (fish[:, None] - np.cumsum(catches)).sum(1)
        log_ways = special.gammaln(fish + 1) - special.gammaln(fish - sum(catches) + 1)
        log_ways -= special.gammaln(np.add(catches, 1)).sum()
        a, b = sum(catches) + 1, escapes + 1
        logs = log_ways + special.betaln(a, b) - np.log(most + 1)
        return total(logs, fish=fish, chance=Moments(*stats.beta.stats(a, b)))

    def cut_down(self, most, catches):
        return {"most": 60, "catches": [9, 5, 4]}


class ChangePoint(Family, name="change_point"):
    """For each year, the two rates have Gamma posteriors."""

    seed = 8
    seconds = 8

    def simulate(self, rng):
        return {"accidents": rng.poisson(np.repeat([3, 7, 3], 50)).tolist()}

    def solve(self, fineness, accidents):
        years = np.arange(1, len(accidents))
        before = np.cumsum(accidents)[:-1]

        def log_marginal(events, span):
            return special.gammaln(events + 1) - (events + 1) * np.log(span + 0.1) + np.log(0.1)

        logs = log_marginal(before, years)
        logs += log_marginal(sum(accidents) - before, len(accidents) - years)
        logs -= special.gammaln(np.add(accidents, 1)).sum() + np.log(len(years))
        early = Moments(*stats.gamma.stats(before + 1, scale=1 / (years + 0.1)))
        return total(logs, year=years, early=early)

    def cut_down(self, accidents):
        return {"accidents": accidents[46:54]}
