"""A function gives one answer alone, in a vectorised loop, in a loop that weighs, and in lanes."""

import math
import sys

import numpy as np
import pytest
from scipy import special

from corepl.errors import ModelFault

import one_pass

SIZES = [0, 5e-324, 1e-310, 1e-200, 1e-17, 0.4, 0.5, 1, 1.5, 2, 2.5, 7.99, 8, 33.3, 708.5, 709.7]
SIZES += [710, 745, 746, 1023, 1024, 2.0**51 + 0.5, 2.0**53, 1e200, sys.float_info.max, math.inf]
POINTS = np.array([*SIZES, *(-float(size) for size in SIZES), math.nan])


def whole(rounding):
    return lambda x: np.clip(np.nan_to_num(rounding(x)), -(2.0**63), 2.0**63)


def log_gamma(x):
    """SciPy's overflows for the smallest numbers."""
    return np.select([abs(x) < 1e-300, np.isinf(x)], [-np.log(abs(x)), abs(x)], special.gammaln(x))


def round_away(x):
    return np.trunc(x) + np.where(abs(np.fmod(x, 1)) >= 0.5, np.sign(x), 0)


FUNCTIONS = {
    "exp x": np.exp,
    "log x": np.log,
    "logGamma x": log_gamma,
    "sqrt x": np.sqrt,
    "pow x 0.5": lambda x: np.sqrt(np.where(np.isinf(x), math.inf, x)),
    "pow x 3.0": lambda x: x**3,
    "sin x": np.sin,
    "atan x": np.arctan,
    "int2float (floorfi x)": whole(np.floor),
    "int2float (ceilfi x)": whole(np.ceil),
    "int2float (roundfi x)": whole(round_away),
    "lomaxLogPdf 1.0 1.0 x": lambda x: np.where(x < 0, -math.inf, -2 * np.log1p(x)),
    "gammaLogPdf 1.0 2.0 x": lambda x: np.where(x < 0, -math.inf, -x / 2 - math.log(2)),
    "logFactorial (floorfi x)": lambda x: special.gammaln(whole(np.floor)(x).clip(0) + 1),
}


def compiled(text):
    header = "external given : [Option Float] mexpr let xs = map (optionGetOr nan) given in "
    return one_pass.compile_source(header + text)


def assert_right(found, code, points=POINTS):
    with np.errstate(all="ignore"):
        expected = FUNCTIONS[code](points)
    np.testing.assert_allclose(
        found, expected, 1e-13, 1e-14 * ("Gamma" in code) + 1e-323, err_msg=code
    )


def test_in_lanes():
    calls = ", ".join(FUNCTIONS)
    model = compiled(f"let i = randIntU 0 (length xs) in let x = get xs i in (i, [{calls}])")
    samples = model.run(2000, seed=1, data={"given": POINTS}).samples
    _, first = np.unique(samples["0"], return_index=True)
    for code, found in zip(FUNCTIONS, samples["1"][first].T, strict=True):
        assert_right(found, code)


def test_in_loops():
    loops = ", ".join(f"map (lam x. {code}) xs" for code in FUNCTIONS)
    [rows] = compiled(f"[{loops}]").run(1, data={"given": POINTS}).samples
    for code, found in zip(FUNCTIONS, rows, strict=True):
        assert_right(found, code)


def test_on_constants():
    spelt = [f"({float(x)!r})".replace("-inf", "negf inf") for x in POINTS]
    for code in FUNCTIONS:
        calls = ", ".join(f"f {x}" for x in spelt)
        [found] = one_pass.compile_source(f"let f = lam x. {code} mexpr [{calls}]").run(1).samples
        assert_right(found, code)


@pytest.mark.parametrize("code", ["exp x", "log x", "logGamma x", "lomaxLogPdf 1.0 1.0 x"])
def test_in_loops_that_weigh(code):
    """These are regrouped. The factor keeps the sum of 16 terms in range."""
    model = compiled(f"iter (lam x. weight (0.0625 * {code})) xs")

    def log_z(x):
        try:
            return model.run(1, data={"given": np.full(16, x)}).log_z
        except ModelFault as fault:
            return math.nan if "NaN" in fault.message else math.inf

    points = POINTS[~((0 < abs(POINTS)) & (abs(POINTS) < 1e-300)) & (POINTS != -745)]
    assert_right(list(map(log_z, points)), code, points)
