"""The phylogenetics library with its ancestors summed out."""

import numpy as np
import pytest
from pruning import build, exact_log_z

LIKELIHOOD = """
include "phylo/clade.mc"
external tree : Tree
external alignment : Alignment
mexpr
let model = withGammaRates 0.5 4 (gtr [0.32, 0.30, 0.11, 0.27] [1.25, 8.75, 1.0, 0.5, 12.5, 1.0]) in
observeAlignment model alignment tree;
()
"""


@pytest.fixture(scope="module")
def likelihood():
    return build(LIKELIHOOD)


def test_gtr_with_gamma_rates_matches_iq_tree(likelihood, examples):
    """From IQ-TREE 2.0.7, by the command in docs/phylogenetics.md."""
    data = examples / "data"
    found = exact_log_z(likelihood, tree=data / "primates.nwk", alignment=data / "primates.nex")
    assert found == pytest.approx(-5772.6016, abs=1e-4)


def test_ambiguity_codes_and_gaps(likelihood, write):
    tree = write("tree.nwk", "((a:0.1,b:0.1):0.2,c:0.3);")

    def log_z(a, b, c):
        alignment = write("sites.fasta", f">a\n{a}\n>b\n{b}\n>c\n{c}\n")
        return exact_log_z(likelihood, tree=tree, alignment=alignment)

    with_a, with_g = log_z("AC", "GC", "TT"), log_z("GC", "GC", "TT")
    assert log_z("RC", "GC", "TT") == pytest.approx(np.logaddexp(with_a, with_g), abs=1e-12)
    assert log_z("AC-", "GC-", "TT-") == pytest.approx(with_a, abs=1e-12)
