"""What each family of models provides, and helpers for its data."""

import numpy as np

FAMILIES = {}


class Family:
    """A model NAME.mc, with a way to make its data and to find its answer."""

    seed = 1
    seconds: int  # of CPU time, that a default run should need at most
    check_delay = "none"  # the `--delay` of the check against corepl

    def __init_subclass__(cls, name):
        FAMILIES[name] = cls()

    def simulate(self, rng):
        """The data, as JSON values."""
        raise NotImplementedError

    def solve(self, fineness, **data):
        """The `Answer`, on grids with `fineness` times the usual points along each axis."""
        raise NotImplementedError

    def cut_down(self, **data):
        """Data so slight that likelihood weighting can be trusted."""
        raise NotImplementedError


def rounded(values, digits=3):
    return np.round(values, digits).tolist()


def records(**columns):
    rows = zip(*(np.asarray(column).tolist() for column in columns.values()), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in rows]


def columns(rows, *names):
    return (np.array([row[name] for row in rows]) for name in names)
