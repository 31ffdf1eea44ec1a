"""Promoting refs to values changes no result."""

from pathlib import Path

import one_pass


def test_refs_keep_their_meaning():
    result = one_pass.compile(Path(__file__).with_name("cells.mc")).run(1, data={"n": 5})
    assert list(result.samples[0]) == [94, 6, 32, 9, 6, 7, 10, 78, 100_000_000, 6, 0, 18]
