"""Posteriors with many modes or narrow peaks."""

import numpy as np
from family import Family, rounded
from quadrature import Answer, Moments, integrate, point_by_point, total
from scipy import stats


class PoissonMixture(Family, name="poisson_mixture"):
    """With the labels summed out, one grid over the three rates holds all six modes."""

    seconds = 15

    def simulate(self, rng):
        return {"counts": rng.poisson(rng.choice([4, 13, 30], 200)).tolist()}

    def solve(self, fineness, counts):
        def fit(*rates):
            logs = sum(
                times * np.log(sum(stats.poisson.pmf(n, rate) for rate in rates) / 3)
                for n, times in zip(*np.unique(counts, return_counts=True), strict=True)
            )
            lowest, _, highest = np.sort(np.broadcast_arrays(*rates), axis=0)
            return logs, {"lowest": lowest, "highest": highest, "first": rates[0]}

        return integrate(fit, [stats.lognorm(2, scale=np.exp(3))] * 3, 130 * fineness)

    def cut_down(self, counts):
        return {"counts": counts[:4]}


class LostSigns(Family, name="lost_signs"):
    """Given the noise, the amplitudes are independent."""

    seconds = 20

    def simulate(self, rng):
        amplitudes = np.array([2.1, 1.2, 3.0, 1.7, 0.9, 2.5])
        return {"intensities": rounded(rng.normal(amplitudes[:, None] ** 2, 0.2, (6, 4)))}

    def solve(self, fineness, intensities):
        grid, step = np.linspace(-8, 8, round(3000 * fineness), retstep=True)
        log_prior = stats.norm.logpdf(grid, 0.7, 2) + np.log(step)

        def given(noise):
            logs = stats.norm.logpdf(np.array(intensities)[..., None], grid**2, noise).sum(1)
            each = [total(row + log_prior, amplitude=grid) for row in logs]
            moments = [answer.parts["amplitude"] for answer in each]
            parts = {
                "total": Moments(*np.sum(moments, axis=0)),
                "first": moments[0],
                "noise": Moments(noise, 0.0),
            }
            return Answer(sum(answer.log_z for answer in each), parts)

        return integrate(point_by_point(given), [stats.expon()], 50 * fineness)

    def cut_down(self, intensities):
        return {"intensities": [[4.4, 3.1], [1.4, 0.6]]}


class SpectralLine(Family, name="spectral_line"):
    """An even grid over the energies, with four points to the line's width."""

    seed = 2
    seconds = 30

    def simulate(self, rng):
        photons = np.concatenate([rng.uniform(0, 100, 197), rng.normal(83.4, 0.003, 3)])
        return {"photons": rounded(rng.permutation(photons), 4), "width": 0.003}

    def solve(self, fineness, photons, width):
        cells = round(400 / width * fineness)
        energies = (np.arange(cells) + 0.5) * 100 / cells

        def given(share):
            background = (1 - share) / 100
            logs = np.full(cells, len(photons) * np.log(background) - np.log(cells))
            for near, line in lines:
                logs[near] += np.log1p(share * line / background)
            return total(logs, energy=energies, share=share)

        windows = [np.flatnonzero(abs(energies - x) < 10 * width) for x in photons]
        lines = [
            (near, stats.norm.pdf(x, energies[near], width))
            for x, near in zip(photons, windows, strict=True)
        ]
        return integrate(point_by_point(given), [stats.beta(1, 20)], 50 * fineness)

    def cut_down(self, photons, width):
        return {"photons": [12.0, 83.3, 47.5, 83.6], "width": 0.2}
