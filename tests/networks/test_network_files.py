"""Every format gives the same garden, and every fault gets its variable and line."""

import gzip
import math
from pathlib import Path

import pytest

from corepl.errors import DataError
from corepl.networks import files, read_network

FILES = Path(__file__).parent / "files"
GARDEN = {
    "Lawn": ("dry", "wet/muddy"),
    "Rain": ("0", "<5", ">=5"),
    "Hose": ("off", "on"),
    "Planet": ("Earth",),
}
# P(Rain, wet lawn), summed over the hose by hand.
WET = [0.5 * 0.25 * 0.7, 0.3 * (0.75 * 0.4 + 0.25 * 0.9), 0.2 * (0.75 * 0.8 + 0.25 * 0.9)]
SAVED_AS = {
    "": lambda data: data,
    "crlf": lambda data: data.replace(b"\n", b"\r\n"),
    "bom": lambda data: b"\xef\xbb\xbf" + data,
    "gzip": gzip.compress,
}


def edited(tmp_path, name, old, new, encoding="utf-8"):
    text = (FILES / name).read_text()
    assert old in text
    (tmp_path / name).write_text(text.replace(old, new), encoding=encoding)
    return tmp_path / name


@pytest.mark.parametrize("saved_as", SAVED_AS)
@pytest.mark.parametrize("name", sorted(path.name for path in FILES.glob("garden*")))
def test_every_format_gives_the_same_answer(tmp_path, name, saved_as):
    path = tmp_path / (name + ".gz" * (saved_as == "gzip"))
    path.write_bytes(SAVED_AS[saved_as]((FILES / name).read_bytes()))
    network = read_network(path)
    assert name.endswith(".uai") or network.states == GARDEN
    lawn, rain, _, planet = network.states
    answer = network.query({lawn: network.states[lawn][1]})
    assert answer.log_evidence == pytest.approx(math.log(sum(WET)))
    assert list(answer.marginals[rain].values()) == pytest.approx([p / sum(WET) for p in WET])
    assert list(answer.marginals[planet].values()) == [1]


@pytest.mark.parametrize(
    ("name", "old", "new", "states"),
    [
        ("garden.bif", "dry,", "bone dry,", ("bone dry", "wet/muddy")),
        ("garden.bif", "dry,", "table, // or lawn\n", ("table", "wet/muddy")),
        ("garden.bif", "dry, wet/muddy", "[0-1) [1-2]", ("[0-1)", "[1-2]")),
        ("garden-quoted.bif", '"dry"', '"a, {b}; //c"', ("a, {b}; //c", "wet/muddy")),
        ("garden.net", '"dry"', r'"50% (\"dry\");"', ('50% ("dry");', "wet/muddy")),
        ("garden.net", '"dry" "wet/muddy")', '"" ""); state_values = (2 4)', ("2", "4")),
        ("garden.net", '"dry" "wet/muddy"', '"" ""', ("0", "1")),
        ("garden.xml", ">dry<", "><![CDATA[a<b]]> &amp; c<", ("a<b & c", "wet/muddy")),
    ],
)
def test_awkward_labels(tmp_path, name, old, new, states):
    assert read_network(edited(tmp_path, name, old, new)).states["Lawn"] == states


@pytest.mark.parametrize("name", ["garden.bif", "garden.net"])
@pytest.mark.parametrize("variable", ["node", "table", "property", "variable", "potential", "Été"])
def test_a_variable_may_be_named_like_a_keyword(tmp_path, name, variable):
    assert variable in read_network(edited(tmp_path, name, "Hose", variable)).states


def test_latin_1_is_read_where_declared_and_ignored_in_comments(tmp_path):
    text = (FILES / "garden.xdsl").read_text().replace("UTF-8", "ISO-8859-1")
    (tmp_path / "a.xdsl").write_text(text.replace("dry", "séché"), encoding="latin-1")
    assert read_network(tmp_path / "a.xdsl").states["Lawn"][0] == "séché"
    assert (
        read_network(edited(tmp_path, "garden.net", "A garden", "Été", "latin-1")).states == GARDEN
    )
    undeclared = read_network(edited(tmp_path, "garden.net", "dry", "séché", "latin-1"))
    assert undeclared.states["Lawn"][0] == r"s\xe9ch\xe9"


def test_a_deterministic_node_follows_its_parents(tmp_path):
    node = """<deterministic id="Water"><state id="no"/><state id="yes"/>
      <parents>Rain Hose</parents><resultingstates>no yes yes yes yes no</resultingstates>
      </deterministic></nodes>"""
    network = read_network(edited(tmp_path, "garden.xdsl", "</nodes>", node))
    assert network.query().marginals["Water"]["no"] == pytest.approx(0.5 * 0.75 + 0.2 * 0.25)


def test_markov_factors_are_not_normalised(tmp_path):
    (tmp_path / "a.uai").write_text("MARKOV 3 2 2 2  3  2 0 1  1 1  0  4 1 2 3 4  2 1 10  1 5")
    network = read_network(tmp_path / "a.uai")
    assert network.log_partition == pytest.approx(math.log((1 + 20 + 3 + 40) * 5 * 2))
    assert network.query({0: 1}).log_evidence == pytest.approx(math.log(43 / 64))


def test_uai_comments(tmp_path):
    (tmp_path / "a.uai").write_text("c a comment\nBAYES\n1\n2\n1\n1 0\n2 0.3 # so 1 - p:\n0.7\n")
    marginals = read_network(tmp_path / "a.uai").query().marginals
    assert marginals["0"] == pytest.approx({"0": 0.3, "1": 0.7})
    commented = read_network(edited(tmp_path, "garden.uai", "3 1 2 0", "3 1 2 0 # the lawn"))
    assert commented.query({0: 1}).log_evidence == pytest.approx(math.log(sum(WET)))


@pytest.mark.parametrize(
    "text",
    [
        "BAYES\n3\n2 2 2\n3\n1 0   # A\n1 1   # B\n3 0 1 2   # C\n2 1 1\n2 1 1\n8 1 2 3 4 5 6 7 8",
        "MARKOV\n2 # nbr Nodes\n2 2\n1 # nbr Factors\n2 1 0\n4 # {0, 1}\n1 2 3 4",
    ],
)
def test_agrums_order_is_not_taken_for_uais(tmp_path, text):
    (tmp_path / "a.uai").write_text(text)
    with pytest.raises(DataError, match="from aGrUM, which orders tables otherwise"):
        read_network(tmp_path / "a.uai")


def test_agrums_xdsl_is_read_where_the_order_cannot_matter(tmp_path):
    (tmp_path / "a.xdsl").write_text(
        """<smile><nodes>
        <cpt id="A"><state id="x"/><state id="y"/><probabilities>0.25 0.75</probabilities></cpt>
        <cpt id="B"><state id="x"/><state id="y"/><parents>A</parents>
        <probabilities>1 0 0.2 0.8</probabilities></cpt>
        </nodes><extensions><genie app="aGrUM 3.3.1"/></extensions></smile>"""
    )
    assert read_network(tmp_path / "a.xdsl").query().marginals["B"]["x"] == pytest.approx(0.4)


FAULTS = [
    ("bif", "( Rain ) { table 5, 3, 2;", "(Rain | Lawn) { default 1 1 1;", 14, "cycle: 'Lawn' -> "),
    ("bif", "( Hose ) {", "( Hose | Hose ) {", 22, "cycle: 'Hose' -> 'Hose'"),
    ("bif", "probability ( Rain ) { table 5, 3, 2; }", "", 9, "variable 'Rain' has no table"),
    ("bif", "table 5, 3, 2;", "", 21, "variable 'Rain' has no table"),
    ("bif", "5, 3, 2", "5, 3", 21, "table of 'Rain' has 2 entries, but needs 3"),
    ("bif", "0.3, 0.7", "0.3", 18, "row of 'Lawn' has 1 entries, but needs 2"),
    ("bif", "0.3, 0.7", "0.3, -0.7", 18, "'-0.7' in the table of 'Lawn' is negative"),
    ("bif", "0.3, 0.7", "0.3, NaN", 18, "'NaN' in the table of 'Lawn' is not a finite number"),
    ("bif", "0.3, 0.7", "0, 0", 18, "row of 'Lawn' for 'Rain' = '0', 'Hose' = 'on' is all zeros"),
    ("bif", "default 0.1 0.9;", "", 14, "'Lawn' has no row for 'Rain' = '<5', 'Hose' = 'on'"),
    ("bif", "(0, on)", "(0, off)", 18, "row of 'Lawn' is given twice"),
    ("bif", "(0, on)", "(0, On)", 18, "'Hose' has no state 'On'; did you mean 'on'?"),
    ("bif", "(0, on)", "(0)", 18, "names 1 states, but 'Lawn' has 2 parents"),
    ("bif", "| Rain,", "| Rian,", 14, "'Rian' is not declared; did you mean 'Rain'?"),
    ("bif", "| Rain,", "| Hose,", 14, "'Lawn' has the parent 'Hose' twice"),
    ("bif", "( Planet )", "( Hose )", 23, "'Hose' has a second table"),
    ("bif", "variable Planet", "variable Hose", 13, "'Hose' is declared twice"),
    ("bif", "off on", "on on", 12, "'Hose' has the state 'on' twice"),
    ("bif", "[3]", "[4]", 10, "'Rain' declares 4 states, but lists 3"),
    ("bif", "table 1; }", "table 1;", 23, "but found the end of the file"),
    ("bif", "variable Rain", "varaible Rain", 9, "or 'variable', but found 'varaible'"),
    ("net", "(0.6 0.4)", "(0 0)", 24, "'Lawn' for 'Rain' = '<5', 'Hose' = 'off' is all zeros"),
    ("net", "8E-1", "-8E-1", 26, "table of 'Lawn' is negative"),
    ("net", "(50 30 20)", "(50 30 20 0)", 29, "'Rain' has 4 entries, but needs 3"),
    ("net", "data = (1);", "", 31, "'Planet' has no 'data' table"),
    ("net", "node Hose", "decision Hose", 18, "'Hose' is a decision"),
    ("net", "node Hose", "continuous node Hose", 18, "'Hose' is a continuous node"),
    ("net", 'lawn";', 'lawn"', 10, "not valid Hugin NET: expected ';'"),
    ("xml", "0.6 0.4", "0 0", 19, "'Lawn' for 'Rain' = '<5', 'Hose' = 'off' is all zeros"),
    ("xml", "0.2 0.8", "0.2 -0.8", 20, "table of 'Lawn' is negative"),
    ("xml", "<TABLE>1</TABLE>", "", 25, "'Planet' has no table"),
    ("xml", '"nature">\n  <NAME>', '"utility">\n  <NAME>', 10, "'Rain' is a 'utility' node"),
    ("xml", "</NETWORK>", "", 27, "not valid XML: mismatched tag"),
    ("xml", "<NAME>Hose</NAME>", "", 13, "needs one <name>, but has 0"),
    ("xdsl", "deterministic", "noisymax", 18, "'Planet' is a 'noisy-MAX' node"),
    ("xdsl", "0.75 0.25", "0.75", 14, "'Hose' has 1 entries, but needs 2"),
    ("xdsl", ">Earth<", ">Mars<", 20, "'Planet' has no state 'Mars'"),
    ("xdsl", "</nodes>", '</nodes><extensions><genie app="aGrUM"/></extensions>', 6, "by aGrUM"),
    ("xdsl", "<smile", "<!-- This network was created by pyAgrum --><smile", 6, "by aGrUM"),
    ("xdsl", "UTF-8", "Klingon", 1, "cannot read this encoding"),
    ("uai", "0.6 0.4", "0 0", 14, "row of '0' for '1' = '1', '2' = '0' is all zeros"),
    ("uai", "0.6 0.4", "0.6 -0.4", 14, "table of '0' is negative"),
    ("uai", "12\n", "11\n", 12, "table of '0' has 11 entries, but needs 12"),
    ("uai", "3 1 2 0", "3 1 7 0", 6, "variable '7' is not declared"),
    ("uai", "2 3 2 1", "2 3 2 999999999999", 3, "pass the limit of 2,097,152 states"),
    ("uai", "0.25\n1 1", "0.25\n1 1 1", 18, "expected the end of the file after the table of '3'"),
    ("uai", "BAYES", "ID", 1, "expected BAYES or MARKOV"),
]


@pytest.mark.parametrize(("suffix", "old", "new", "line", "message"), FAULTS)
def test_a_fault_is_named_and_located(tmp_path, suffix, old, new, line, message):
    with pytest.raises(DataError) as caught:
        read_network(edited(tmp_path, f"garden.{suffix}", old, new))
    assert message in caught.value.message
    assert caught.value.place.line == line


def test_a_default_row_cannot_ask_for_a_huge_table(tmp_path):
    names = [f"v{index}" for index in range(50)]
    text = "".join(f"variable {name} {{ type discrete[2] {{a b}}; }}" for name in names)
    (tmp_path / "a.bif").write_text(text + f"probability ({' '.join(names)}) {{ default 1 1; }}")
    with pytest.raises(DataError, match="with 'v0', the tables pass the limit"):
        read_network(tmp_path / "a.bif")


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.bif", b"", "declares no variables"),
        ("a.txt", b"", "cannot tell the format"),
        ("a.bif.gz", b"network", "cannot read"),
        ("a.bif.gz", gzip.compress(b"network a {}", mtime=0)[:-9], "cannot read"),
        ("a.bif.gz", gzip.compress(b" " * 2**21, mtime=0), "passes the limit of 1 MiB"),
        ("a.xml", b"<html/>", "expected <BIF>"),
    ],
    ids=range(6),
)
def test_files_that_are_not_networks(tmp_path, monkeypatch, name, data, message):
    monkeypatch.setattr(files, "MOST_BYTES", 2**20)
    (tmp_path / name).write_bytes(data)
    with pytest.raises(DataError, match=message):
        read_network(tmp_path / name)
