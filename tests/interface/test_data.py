"""Files and Python values, read as declared types."""

import dataclasses
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import corepl
from corepl import DataError, Variant
from corepl.data import binding
from corepl.runtime.decode import decode

DECLARATIONS = """
include "phylo/tree.mc"
include "phylo/alignment.mc"
type Shape
con Dot : () -> Shape
con Circle : {radius : Float} -> Shape
type Chain
con End : () -> Chain
con Link : Chain -> Chain

external flow : [Float]
external flips : [Bool]
external volumes : [{volume : Float}]
external counts : [Option Int]
external rows : [{year : Int, meanVolume : Float}]
external sites : [{site : String, wet : Bool, cases : Option Int}]
external columns : {year : [Int], meanVolume : [Float]}
external pairs : [(Int, Float)]
external matrix : [[Float]]
external shapes : [Shape]
external chain : Chain
external tree : Tree
external forest : [Tree]
external alignment : Alignment
external protein : [{name : String, sites : String}]
mexpr ()
"""
NONE = Variant("None")
ROWS = [{"year": 1871, "meanVolume": 1120.5}, {"year": 1872, "meanVolume": -0.25}]


def some(value):
    return Variant("Some", value)


@pytest.fixture(scope="module")
def bound():
    """Gives what the model would see of some of its data."""
    whole = corepl.compile_source(DECLARATIONS).image

    def round_trip(**data):
        image = dataclasses.replace(whole, externals={n: whole.externals[n] for n in data})
        encoded = binding.bind(binding.gather(data, image), image)
        values = [
            decode(image.layouts, image.externals[name], encoded[name].words.ctypes.data)
            for name in data
        ]
        return values[0] if len(values) == 1 else values

    return round_trip


@pytest.fixture
def read(bound, write):
    return lambda name, text, suffix="txt": bound(**{name: Path(write(f"file.{suffix}", text))})


@pytest.mark.parametrize(
    "text",
    [
        "year,meanVolume\n1871,1120.5\n1872,-0.25\n",
        "\ufeffyear,meanVolume\r\n1871,1120.5\r\n1872,-0.25",
        "Year;Mean volume (m3)\n1871;1120,5\n1872;-0,25\n",
        "sep=;\nyear;mean_volume\n1871;1.120,50\n1872;\u22120,25\n",
        'YEAR, MEANVOLUME\n1871.0, "1,120.5"\n1872, -2.5e-1\n',
        "mean volume\tnote\tyear\n1120.5\tx, y\t1871\n-.25\t\t1872\n",
        "year and meanVolume of a,,\n,,\nyear,meanVolume,\n1871,1120.5,\n\n,,\n1872,-0.25,\n",
        "# Cobb, 1978\nyear  meanVolume\n1871  1120.5\n# a gap\n1872  -0.25\n",
        "# year meanVolume\n1871 1120.5\n1872 -0.25\n",
        "# meanVolume, year\n" * 70 + "year,meanVolume\n1871,1120.5\n#1,2\n1872,-0.25\n",
        ",year,meanVolume\n0,1871,1120.5\n,year,meanVolume\n1,1872,-0.25\n",
    ],
)
def test_a_table_as_people_save_it(read, text):
    assert read("rows", text) == ROWS


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("flow", "1.5\n2\n", [1.5, 2]),
        ("flow", "Nile\nvolume\n1,5\n\n2\n", [1.5, 2]),
        ("flow", "year,Flow\n1871,1.5\n1872,2\n", [1.5, 2]),
        ("counts", 'n\n1\nNA\n""\n4\n\n', [some(1), NONE, NONE, some(4)]),
        ("counts", "day;counts\n1;\n2;1.200\n", [NONE, some(1200)]),
        ("pairs", "a;b\n1;2,5\n3;4\n", [(1, 2.5), (3, 4)]),
        ("matrix", "1 2\n3 4.5\n", [[1, 2], [3, 4.5]]),
        ("matrix", '"","V1","V2"\n"1",0.5,2\n"2",3,4\n', [[0.5, 2], [3, 4]]),
        ("matrix", ",0,1\n0,0.5,2\n1,3,4\n", [[0.5, 2], [3, 4]]),
        ("matrix", "\ta\tb\na\t0\t1\nb\t1\t0\n", [[0, 1], [1, 0]]),
        pytest.param(
            "matrix", ("1.250000," * 70_000 + "1\n") * 2, [[1.25] * 70_000 + [1]] * 2, id="wide"
        ),
        ("pairs", '"","a","b"\n"1",7,2\n', [(7, 2)]),
        ("pairs", '"","b"\n"1",2\n', [(1, 2)]),
        ("flow", '"","x"\n"1",0.5\n"2",3\n', [0.5, 3]),
        ("flow", ",0\n0,0.5\n1,3\n", [0.5, 3]),
        ("flips", "y\n1\n0\n", [True, False]),
        ("flips", "y\nn\n", [True, False]),
        ("volumes", "year,volume\n1,2\n#2,999\n3,4\n", [{"volume": 2}, {"volume": 4}]),
        ("volumes", "id,volume\n#1,2\n#2,4\n", [{"volume": 2}, {"volume": 4}]),
        ("volumes", 'volume,note\n2,"a\nb"\n4,5" pipe\n', [{"volume": 2}, {"volume": 4}]),
        ("columns", "meanVolume,year\n0.5,1\n", {"year": [1], "meanVolume": [0.5]}),
        (
            "sites",
            'site,wet,cases\n"Wadi, ""Halfa""",YES,\n#1 Zürich,0,3\n',
            [
                {"site": 'Wadi, "Halfa"', "wet": True, "cases": NONE},
                {"site": "#1 Zürich", "wet": False, "cases": some(3)},
            ],
        ),
    ],
)
def test_the_type_drives_the_reading(read, name, text, expected):
    assert read(name, text) == expected


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        (
            "rows",
            "year,meanVolume\n1,2\n\n1.5,2\n",
            r"file.txt:4: row 2, column 'year': .*Int.*1.5",
        ),
        ("rows", "year,meanVolume\n1,\n", "an empty cell; declare it Option Float"),
        ("rows", "year,volume\n1,2\n", "no column is named 'meanVolume'; found 'year', 'volume'"),
        ("rows", "year,meanVolume\n1,2,5\n", "expected 2 cells, found 3"),
        ("rows", "year\tmeanVolume\n1\t1,120\n", "'1,120' is ambiguous"),
        ("rows", "year;meanVolume\n1;1.120\n", "'1.120' is ambiguous"),
        ("rows", "year;meanVolume\n1;1,5\n2;2.5\n", "other cells have a decimal comma"),
        ("rows", "year,year,meanVolume\n1,2,3\n", "2 columns are named 'year'"),
        ("rows", "year,meanVolume\n99999999999999999999,1\n", "expected Int"),
        ("rows", "", "the file is empty"),
        ("flow", "1871,1120\n1872,1160\n", "expected one column of Float"),
        ("flow", "year,volume\n1871,1120\n", "or one named 'flow'"),
        ("flow", "volume\nabout 3\n4\n", "found 'about 3'"),
        ("flow", "volume\n#DIV/0!\n4\n", "found '#DIV/0!'"),
        ("flow", "year,flow\n1,2\nTotal,2\n", "sums up the others"),
        ("flow", "year,flow\n1,2\nGrand Total:,2\nSD,0\n", ":3: this row sums up"),
        ("volumes", 'volume,note\n1,"a\n2,b\n', ":2: .*is a quote open"),
        ("volumes", 'volume,note\n1,"a\n2,b\n3,"c\n4,d\n', ":2: .*is a quote open"),
        ("volumes", "site,volume\na,1\n#b,2\n", ":3: this row may be a comment or data"),
        ("matrix", "0,1\n0.5,2.5\n", "'0', '1' may be headings"),
        ("matrix", "a,b,c\n1,2,\n3,4,\n", "column 'c': expected Float, found an empty cell"),
        ("rows", "year meanVolume\n1 1 2 3\n", "another number of cells"),
        ("forest", "#NEXUS\nbegin data;end;", "found none"),
        ("alignment", ";" * 100 + "\nACGT", "FASTA, NEXUS or PHYLIP"),
        ("counts", "n\n1\n\n2\n", ":3: this blank row may be a missing value"),
        ("shapes", "a,b\n", "cannot be read from a table"),
        ("tree", "((a:1,b:1):1,c);", "the branch to 'c' has no length"),
        ("tree", "((a:1,b:1):1,c:2;", "not valid Newick"),
        ("tree", "(a:1,a:1);", "same name"),
        ("tree", "(a:1,b:1);(a:2,b:2);", r"found 2; declare it \[Tree\]"),
        ("alignment", ">a\nACGT\n>b\nACG\n", "'b' has 3 sites and 'a' has 4"),
        ("alignment", ">a\nACGT\n>b\nACJT\n", "sequence 'b', site 3"),
        ("alignment", ">a\nAC\n>a\nAC\n", "two sequences are named 'a'"),
        ("alignment", "ACGT\n", "FASTA, NEXUS or PHYLIP"),
    ],
)
def test_a_bad_file_names_the_cause(read, name, text, message):
    with pytest.raises(DataError, match=message):
        read(name, text)


def test_json(read):
    assert read("shapes", '["Dot", {"Circle": {"radius": 2}}]', "json") == [
        Variant("Dot"),
        Variant("Circle", {"radius": 2.0}),
    ]
    assert read("rows", '{"year": [1871, 1872], "meanVolume": [1120.5, -0.25]}', "json") == ROWS
    with pytest.raises(DataError, match=r"file.json: matrix\[2\]\[1\]: expected Float, found 'x'"):
        read("matrix", '[[1], [], [2, "x"]]', "json")
    with pytest.raises(DataError, match="file.json:2:1: this is not valid JSON"):
        read("flow", "[1,\n]", "json")


def test_python_values(bound):
    frame = pd.DataFrame(ROWS)
    for rows in ROWS, frame, frame.to_records(index=False), dict(frame.items()):
        assert bound(rows=rows) == ROWS
    assert bound(columns=frame) == frame.to_dict("list")
    assert bound(pairs=frame) == bound(pairs=frame.to_numpy()) == [(1871, 1120.5), (1872, -0.25)]
    assert bound(matrix=np.arange(6).reshape(2, 3).T) == [[0, 3], [1, 4], [2, 5]]
    assert bound(flow=range(2)) == bound(flow=np.float32([0, 1])) == [0, 1]
    gaps = [1, None], np.array([1, np.nan]), pd.array([1, None]), np.ma.masked_equal([1, 9], 9)
    for counts in gaps:
        assert bound(counts=counts) == [some(1), NONE]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"flow": [1.0, float("nan")]}, r"flow\[1\]: expected Float, found a missing value"),
        ({"flow": [True]}, "expected Float, found True"),
        ({"flow": np.zeros((2, 2))}, r"flow\[0\]: expected Float"),
        ({"flow": 3.0}, r"expected \[Float\], found 3.0"),
        ({"counts": [1.5]}, "expected Int, found 1.5"),
        ({"counts": np.array([2**63], np.uint64)}, "expected Int"),
        ({"rows": [ROWS[0], {"year": 1}]}, r"rows\[1\]: the field 'meanVolume : Float' is missing"),
        ({"rows": pd.DataFrame({"year": [1]})}, "no column 'meanVolume' among year"),
        ({"pairs": [(1, 2, 3)]}, r"expected \(Int, Float\)"),
        ({"shapes": ["Square"]}, "expected (Dot or Circle|Circle or Dot), found 'Square'"),
    ],
)
def test_a_bad_value_names_its_place(bound, data, message):
    with pytest.raises(DataError, match=message):
        bound(**data)


def test_depth_is_no_limit(bound, read):
    chain = Variant("End")
    for _ in range(3000):
        chain = Variant("Link", chain)
    chain, links = bound(chain=chain), 0
    while chain.name == "Link":
        chain, links = chain.payload, links + 1
    assert links == 3000
    ladder = "(" * 2000 + "t:1" + "".join(f",t{i}:{i + 1}):1" for i in range(2000))
    assert read("tree", ladder).payload["age"] == 2000


def leaf(name, age=0.0):
    return Variant("Leaf", {"name": name, "age": age})


@pytest.mark.parametrize(
    "text",
    [
        "(('a b':1,B_2:0.5):2,c:3);",
        "[&R] (('a b'[x]:1.0,\r\n B_2:5e-1)0.98:2, c:3.0):0.1\n",
        "#nexus\nbegin trees;\n translate 1 'a b', 2 B_2, 3 c;\n"
        " tree one = [&R] ((1:[&rate=2]1,2:0.5):2,3:3);\nend;",
    ],
)
def test_trees(read, text):
    pair = Variant("Node", {"age": 1.0, "children": [leaf("a b"), leaf("B_2", 0.5)]})
    tree = Variant("Node", {"age": 3.0, "children": [pair, leaf("c")]})
    assert read("tree", text) == tree
    assert read("forest", text) == [tree]


@pytest.mark.parametrize(
    "text",
    [
        ">one\nACGTRN\n>two\nAC-TT?\n",
        "; note\r\n>one\r\nacg\r\nurn\r\n\r\n> two\r\nac- tt?\r\n",
        " 2 6\none  ACGTRN\ntwo  AC-TT?\n",
        "2 6\none       ACG\ntwo       ac-\n\nTRN\ntt?\n",
        "2 6\none  ACGURN\ntwo  AC-UU?\n",
        "2 6\none       ACG\nTRN\ntwo       AC-\nTT?\n",
        "#NEXUS\nbegin data; dimensions ntax=2 nchar=6;\n"
        "format datatype=dna interleave gap=- missing=? matchchar=.;\n"
        "matrix\n'one' acg [note]\ntwo ..-\n\none T{AG}N\ntwo .T?\n;\nend;",
    ],
)
def test_alignments(read, text):
    assert read("alignment", text) == [
        {"name": "one", "sites": [1, 2, 4, 8, 5, 15]},
        {"name": "two", "sites": [1, 2, 15, 8, 8, 15]},
    ]


def test_other_alphabets_stay_letters(read):
    assert read("protein", ">p\nmkle\n") == [{"name": "p", "sites": "MKLE"}]
    assert read("protein", "1 3\np  0?1\n") == [{"name": "p", "sites": "0?1"}]


def test_sequences_take_their_tips_spelling(bound, write):
    tree = write("t.nwk", "(Homo_sapiens:1,Pan:1);")
    alignment = write("a.fasta", ">Pan chimpanzee, partial\nA\n>Homo sapiens\nC\n")
    _, rows = bound(tree=tree, alignment=alignment)
    assert rows == [{"name": "Pan", "sites": [1]}, {"name": "Homo_sapiens", "sites": [2]}]
    assert bound(forest=tree, alignment=alignment)[1] == rows


def test_a_data_frame_alone_binds_its_columns_or_the_only_external():
    frame = pd.DataFrame({"x": [1.0, 2.0], "y": [10, 20]})
    for declaration, total in {
        "external rows : [{x : Float}] mexpr (last rows).x": 2,
        "external y : [Int] mexpr last y": 20,
    }.items():
        assert corepl.compile_source(declaration).run(1, data=frame).samples[0] == total


def test_a_misspelt_optional_field_is_not_taken_as_absent():
    model = corepl.compile_source(
        """external rows : [{week : Int, cases : Option Int}]
        mexpr foldl (lam sum. lam row. sum + optionGetOr 0 row.cases) 0 rows"""
    )
    sound = [{"week": 1, "cases": 3, "cases_all": 3}, {"week": 2, "cases_all": 3, "note": ""}]
    assert model.run(1, data={"rows": sound}).samples[0] == 3
    with pytest.raises(corepl.CoreplError, match=r"rows\[2\].*is 'csaes' meant"):
        model.run(1, data={"rows": [*sound, {"week": 3, "csaes": 4}]})
