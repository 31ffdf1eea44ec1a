"""`drawTree` is a proper prior that treats all tips alike."""

import math

import pytest

import corepl


def test_every_order_of_joins_is_equally_likely():
    model = corepl.compile_source(
        """include "phylo/tree-prior.mc" mexpr
        drawTree ["a", "b", "c", "d"] (lam. assume (Uniform 0.0 1.0))""",
        method="is-lw",
    )
    result = model.run(5000, seed=1)
    error = 0.5 / math.sqrt(result.ess)
    assert result.log_z == pytest.approx(0, abs=4 * math.sqrt(1 / result.ess - 1 / 5000))
    # Of the 18 orders, 4 have a given pair, and 3 a given triple.
    clades = result.trees["result"].clades
    assert len(clades) == 6 + 4 + 1
    for clade in clades:
        wanted = {2: 4 / 18, 3: 3 / 18, 4: 1}[len(clade.tips)]
        assert clade.support == pytest.approx(wanted, abs=4 * error)
    assert result.summary()["age"]["mean"] == pytest.approx(3 / 4, abs=4 * error)
