"""Likelihoods under the library's substitution models, against IQ-TREE 2.0.7 on the same tree.

Each case has the model as IQ-TREE names it, for `iqtree2 -te TREE -blfix -m MODEL`.
"""

import math
from itertools import product

import pytest

import corepl

import one_pass

BASES = "[0.32, 0.30, 0.11, 0.27]"
TREE = "((a:0.1,b:0.3):0.2,(c:0.25,d:0.05):0.1);"
ACIDS = "ARNDCQEGHILKMFPSTWYV"
# Sisters hold every pair of amino acids, so that every exchange rate matters.
PAIRS = list(product(ACIDS, repeat=2))
PROTEINS = {
    "a": "".join(first for first, _ in PAIRS) + "BZJ-",
    "b": "".join(second for _, second in PAIRS) + "NAIW",
    "c": ACIDS * 20 + "DQX?",
    "d": ACIDS * 20 + "DELW",
}
TRAITS = {"a": "0012?10", "b": "0112210", "c": "1-02201", "d": "1002211"}


def scored(model, alignment="rows", kind="Alignment", result="()"):
    return one_pass.compile_source(f"""include "phylo/clade.mc"
    include "phylo/protein-models.mc"
    external tree : Tree
    external rows : {kind}
    mexpr let root = observeAlignment ({model}) ({alignment}) tree in {result}""")


def of_proteins(model, result="()"):
    return scored(model, "proteinAlignment rows", "[{name : String, sites : String}]", result)


def of_traits(model, result="()"):
    return scored(model, "traitAlignment rows", "[{name : String, sites : [String]}]", result)


@pytest.fixture
def run(write):
    def on_small_tree(model, sequences):
        rows = [{"name": name, "sites": sites} for name, sites in sequences.items()]
        return model.run(1, seed=1, data={"tree": write("tree.nwk", TREE), "rows": rows})

    return on_small_tree


def listed(sequences):
    return {name: list(sites) for name, sites in sequences.items()}


@pytest.mark.parametrize(
    ("model", "alignment", "log_z"),
    [
        pytest.param("withInvariantSites 0.0 (k80 5.0)", "rows", -6184.5254, id="K80{5}"),
        pytest.param("k80 5.0", "codonPosition 2 rows", -2124.6440, id="K80{5}, second positions"),
        pytest.param(
            f"withInvariantSites 0.25 (tn93 {BASES} 8.0 12.0)",
            "rows",
            -5858.6957,
            id="TN{8,12}+F{...}+I{0.25}",
        ),
        pytest.param(
            f"withGammaRates 0.5 4 (withInvariantSites 0.2 (hky {BASES} 9.0))",
            "rows",
            -5776.5899,
            id="HKY{9}+F{...}+I{0.2}+G4{0.5}",
        ),
    ],
)
def test_dna(examples, model, alignment, log_z):
    data = {"tree": examples / "data/primates.nwk", "rows": examples / "data/primates.nex"}
    assert scored(model, alignment).run(1, data=data).log_z == pytest.approx(log_z, abs=1e-4)


@pytest.mark.parametrize(
    ("model", "log_z"),
    [
        pytest.param("wag ()", -3897.0616, id="WAG"),
        pytest.param("withGammaRates 0.7 4 (lg ())", -4121.6991, id="LG+G4{0.7}"),
    ],
)
def test_proteins(run, model, log_z):
    assert run(of_proteins(model), PROTEINS).log_z == pytest.approx(log_z, abs=1e-3)


def test_traits_and_their_sets_of_states(run):
    model = of_traits("mk 3")
    assert run(model, listed(TRAITS)).log_z == pytest.approx(-22.8598, abs=1e-4)

    def likelihood(states):
        return math.exp(run(model, {"a": [states], "b": ["0"], "c": ["1"], "d": ["2"]}).log_z)

    assert likelihood("02") == pytest.approx(likelihood("0") + likelihood("2"))


def test_a_root_is_written_in_the_letters_of_its_data(run):
    slow, root = "{{{} with speeds = [1e-9]}}", "sitesString (rootSites root)"
    proteins = run(of_proteins(slow.format("wag ()"), root), dict.fromkeys("abcd", "WAV"))
    traits = run(of_traits(slow.format("mk 3"), root), listed(dict.fromkeys("abcd", "201")))
    assert (proteins.samples[0], traits.samples[0]) == ("WAV", "201")


def test_data_and_model_of_different_kinds_are_refused(run):
    with pytest.raises(corepl.CoreplError, match="amino acids need a substitution model with 20"):
        run(of_proteins("jukesCantor ()"), PROTEINS)
    with pytest.raises(corepl.CoreplError, match="DNA needs a substitution model with 4"):
        run(scored("wag ()"), {name: [1, 15] for name in "abcd"})
    with pytest.raises(corepl.CoreplError, match="more states than its substitution model"):
        run(of_traits("mk 2"), listed(TRAITS))
