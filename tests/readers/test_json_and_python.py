"""JSON and Python values, read as declared types."""

import numpy as np
import pandas as pd
import pytest

import corepl
from corepl import DataError, Variant

import one_pass

NONE = Variant("None")
ROWS = [{"year": 1871, "meanVolume": 1120.5}, {"year": 1872, "meanVolume": -0.25}]


def some(value):
    return Variant("Some", value)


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


def test_a_data_frame_alone_binds_its_columns_or_the_only_external():
    frame = pd.DataFrame({"x": [1.0, 2.0], "y": [10, 20]})
    for declaration, total in {
        "external rows : [{x : Float}] mexpr (last rows).x": 2,
        "external y : [Int] mexpr last y": 20,
    }.items():
        assert one_pass.compile_source(declaration).run(1, data=frame).samples[0] == total


def test_a_misspelt_optional_field_is_not_taken_as_absent():
    model = one_pass.compile_source(
        """external rows : [{week : Int, cases : Option Int}]
        mexpr foldl (lam sum. lam row. sum + optionGetOr 0 row.cases) 0 rows"""
    )
    sound = [{"week": 1, "cases": 3, "cases_all": 3}, {"week": 2, "cases_all": 3, "note": ""}]
    assert model.run(1, data={"rows": sound}).samples[0] == 3
    with pytest.raises(corepl.CoreplError, match=r"rows\[2\].*is 'csaes' meant"):
        model.run(1, data={"rows": [*sound, {"week": 3, "csaes": 4}]})
