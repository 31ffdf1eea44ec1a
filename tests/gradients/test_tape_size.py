"""The tape grows only in proportion to the work, so these fit in a small heap."""

from collections.abc import Callable

import numpy as np
import pytest

from differences import point_of, subject

ROWS = 20_000
START = """external xs : [Float]
mexpr
let a = assume (Gaussian 0.0 0.1) in
let scaled = map (lam x. exp (a * x)) xs in
"""
# Each step touches a long sequence, and carries a derivative on to the next.
STEPS = {
    "data or parameters": "get (if i % 3 == 0 then xs else scaled) i",
    "remembered sum": "logObserve (Categorical scaled) i",
    "slice": "head (subsequence scaled i (length xs))",
}


@pytest.mark.parametrize("step", STEPS.values(), ids=STEPS)
def test_a_step_takes_no_room_for_a_sequence_that_it_only_reads(
    small_heap: Callable[[int], None], step: str
) -> None:
    small_heap(64)
    text = f"{START}weight (foldli (lam s. lam i. lam. 0.5 * s + {step}) 0.0 xs)"
    data = {"xs": np.random.default_rng(0).normal(size=ROWS)}
    with subject('include "seq.mc"\n' + text, data, delay="none") as model:
        (trace,) = model.living_traces(1, tries=2)
        assert model.check(trace) == len(point_of(trace)) == 1
