"""A clock tree, by a sum over every order of joins."""

from itertools import accumulate, combinations

import numpy as np
from family import Family, columns, records
from quadrature import either, integrate
from scipy import stats


def histories(clades):
    """Each way to join the clades two at a time, as a list of pairs. A clade is a set of tips."""
    if len(clades) == 1:
        yield []
    for a, b in combinations(clades, 2):
        for later in histories([c for c in clades if c not in (a, b)] + [a | b]):
            yield [(a, b), *later]


def kept(time):
    """The chance that no event redraws a base, under Jukes and Cantor's model."""
    return np.exp(-4 / 3 * time)


def patterns_of(sites):
    """The distinct columns and their counts. Bases are renamed in order, as the model allows."""
    renamed = [[list(dict.fromkeys(column)).index(x) for x in column] for column in sites.T]
    return np.unique(renamed, axis=0, return_counts=True)


def site_likelihoods(history, waits, patterns):
    """Felsenstein's pruning. The last axis of the result is the pattern."""
    clades = {frozenset([tip]): (0.0, np.eye(4)[bases]) for tip, bases in enumerate(patterns.T)}
    ages = list(accumulate(wait[..., None, None] for wait in waits))

    def message(clade, age):
        own_age, partial = clades[clade]
        mean = partial.mean(-1, keepdims=True)
        return mean + kept(age - own_age) * (partial - mean)

    for (a, b), age in zip(history[:-1], ages, strict=False):
        clades[a | b] = age, message(a, age) * message(b, age)
    # The root's two branches act as one, which spares an array of bases over the whole grid.
    (left_age, left), (right_age, right) = (clades[clade] for clade in history[-1])
    apart = left.mean(-1) * right.mean(-1)
    return apart + kept(2 * ages[-1] - left_age - right_age)[..., 0] * (
        (left * right).mean(-1) - apart
    )


class FiveTaxa(Family, name="five_taxa"):
    """An integral over the four waits, for each of the 180 orders of joins."""

    seconds = 30

    def simulate(self, rng):
        def evolve(bases, time):
            return np.where(rng.random(500) < kept(time), bases, rng.integers(4, size=500))

        root = rng.integers(4, size=500)
        abc, de = evolve(root, 0.04), evolve(root, 0.03)
        ab = evolve(abc, 0.01)
        tips = [(ab, 0.2), (ab, 0.2), (abc, 0.21), (de, 0.22), (de, 0.22)]
        sites = [1 << evolve(*branch) for branch in tips]
        return {"alignment": records(name=list("abcde"), sites=sites)}

    def solve(self, fineness, alignment):
        patterns, counts = patterns_of(*columns(alignment, "sites"))
        orders = list(histories([frozenset([tip]) for tip in range(len(alignment))]))

        def given(history):
            def fit(*waits):
                logs = np.log(site_likelihoods(history, waits, patterns)) @ counts
                paired = any(a | b == {0, 1} for a, b in history)
                return logs - np.log(len(orders)), {"height": sum(waits), "paired": float(paired)}

            return integrate(fit, [stats.expon(scale=0.1)] * len(history), 18 * fineness)

        return either([given(history) for history in orders])

    def cut_down(self, alignment):
        return {"alignment": [row | {"sites": row["sites"][:15]} for row in alignment[:4]]}
