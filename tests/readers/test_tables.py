"""Tables as R, pandas, spreadsheets and people write them."""

import pytest

from corepl import DataError, Variant

NONE = Variant("None")
ROWS = [{"year": 1871, "meanVolume": 1120.5}, {"year": 1872, "meanVolume": -0.25}]


def some(value):
    return Variant("Some", value)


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
        '"year" "meanVolume"\n"1" 1871 1120.5\n"2" 1872 -0.25\n',
        '"year" "meanVolume" \n"1" 1871 1120,5 \n"2" 1872 -0,25 \n',
        '"year","meanVolume"\n"7",1871,1120.5\n"3",1872,-0.25\n',
        '"year","meanVolume","note"\n"1",1871,1120.5,\n"2",1872,-0.25,\n',
        "year meanVolume\n1 1871 1120.5\n2 1872 -0.25\n",
        "year\tmeanVolume\nfirst\t1871\t1120.5\nsecond\t1872\t-0.25\n",
        "year,meanVolume\n1,1871,1120.5\n2,1872,-0.25\n",
        ",year,meanVolume\n0,1871,1120.5\n,year,meanVolume\n1,1872,-0.25\n",
    ],
)
def test_a_table_as_people_save_it(read, text):
    assert read("rows", text) == ROWS


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("flow", "1.5\n2\n", [1.5, 2]),
        ("flow", "Nile\n\nvolume\n1,5\n\n2\n", [1.5, 2]),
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
        ("matrix", '"V1"\t"V2"\n"1"\t1.5\t4.5\n"2"\t2.5\t5.5\n', [[1.5, 4.5], [2.5, 5.5]]),
        ("matrix", "p q\nga 1.5 4.5\ngb 2.5 5.5\n", [[1.5, 4.5], [2.5, 5.5]]),
        ("matrix", "V1;V2\n1;1,5;4\n3;2;5\n", [[1.5, 4], [2, 5]]),
        ("matrix", ",0,1\n5,0.5,2\n8,3,4\n", [[0.5, 2], [3, 4]]),
        ("matrix", ",,p\n1,1,0.5\n1,2,3\n", [[0.5], [3]]),
        ("matrix", "Unnamed: 0,p\n0,0.5\n1,3\n", [[0.5], [3]]),
        ("matrix", "a,b\n0,1\n1,0\n", [[0, 1], [1, 0]]),
        ("matrix", "Nile\n\n1871\t2\n1872\t3\n", [[1871, 2], [1872, 3]]),
        ("flow", '"x"\n"1" 120\n"2" 160\n', [120, 160]),
        ("flow", '"x"\n"1" 0\n"2" 1,5\n', [0, 1.5]),
        ("flow", "flow\n1 120\n2 160\n3 963\n", [120, 160, 963]),
        ("flow", "flow\n1 120\n1 160\n", [1120, 1160]),
        ("flow", "flow\n1,5\n2,5\n", [1.5, 2.5]),
        ("flow", "sep=,\nx\n1\n2\n", [1, 2]),
        ("matrix", "1871,1900\n1872,1160\n", [[1871, 1900], [1872, 1160]]),
        ("matrix", "Nile, 2020\nday,a,b\n1,2,3\n2,4,5\n", [[1, 2, 3], [2, 4, 5]]),
        ("flow", "2020 sales\n1\n2\n", [1, 2]),
        ("flow", "\u22121.5e\u22121\n2\n", [-0.15, 2]),
        ("flow", "1900\n850\n", [1900, 850]),
        ("flow", "0\n1\n2\n", [0, 1, 2]),
        ("flow", "0.0\n1.5\n", [0, 1.5]),
        ("flow", "1.125\n850\n", [1.125, 850]),
        ("flow", "1.250\n850.000\n", [1.25, 850]),
        ("flow", "1.250\n850\n0.5\n", [1.25, 850, 0.5]),
        ("ys", "0\n4\n2\n", [0, 4, 2]),
        ("ys", 'ys\n"1,000"\n"1,200"\n850\n', [1000, 1200, 850]),
        ("ys", "ys\n1.000\n1.200.000\n", [1000, 1200000]),
        ("names", '"x"\n"1" "Wadi Halfa"\n"2" "Oslo"\n', ["Wadi Halfa", "Oslo"]),
        ("names", '"","x"\n"1","Wadi Halfa"\n"2","Oslo"\n', ["Wadi Halfa", "Oslo"]),
        ("names", "names\nWadi Halfa\nNew York\n", ["Wadi Halfa", "New York"]),
        ("labelled", '"p"\n"ga" 1.5\n"gb" 2\n', [("ga", 1.5), ("gb", 2)]),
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
        ("counts", "n\n1\n\n2\n", ":3: this blank row may be a missing value"),
        ("flow", "0\n1.5\n2.5\n", ":1: '0' may be headings or data; delete the row, or put"),
        ("flips", "0\nTrue\nFalse\n", "'0' may be headings"),
        ("matrix", "0,1\n4,7\n9,3\n", "'0', '1' may be headings"),
        ("pairs", "0\t1\n4\t7\n", "'0', '1' may be headings"),
        ("matrix", '"2020","2021"\n1,2\n', "may be headings"),
        ("matrix", ",2020,2021\n0,1,2\n", "may be headings"),
        ("names", '"x"\n"Oslo"\n', "'x' may be headings"),
        ("matrix", '"1" 1.5 4.5\n"2" 2.5 5.5\n', "may hold R's row labels"),
        ("matrix", "Nile\n1871\t2\n1872\t3\n", ":2: expected 1 cells, found 2"),
        ("matrix", "V1,V2,\n1,1.5,4.5\n2,2.5,5.5\n", ":2: .*give each column a heading"),
        ("rows", "year,meanVolume\n1871,1,120.5\n1872,1,160.5\n", "expected 2 cells, found 3"),
        ("volumes", "site,volume\nOslo,1120,5\nLima,963,5\n", "expected 2 cells, found 3"),
        ("volumes", "volume,note\n1,wet, cold\n2,dry, hot\n", "expected 2 cells, found 3"),
        ("flow", "volume\nabsent\n4\n", ":2: 'absent' may be a value"),
        ("flow", "1.5 kg\n2\n3\n", ":1: '1.5 kg' may be a value"),
        ("flow", "2020\n1.5\n2.5\n", "'2020' may be headings"),
        ("matrix", "2020,2021\n1,2\n3,4\n", "'2020', '2021' may be headings"),
        ("matrix", "10,20\n1.5,2.0\n3.5,4.5\n0.5,1.5\n", "'10', '20' may be headings"),
        ("labelled", "site,2020\na,1.5\nb,2.5\n", "'site', '2020' may be headings"),
        (
            "matrix",
            '"V1"\t"V2"\nTitle\n"1"\t1.5\t4\n"2"\t2\t5\n',
            ":2: the rows may have labels",
        ),
        (
            "matrix",
            '"V1" "V2"\nOf three words\n"a" 1.5 4\n"b" 2 5\n',
            ":2: the rows may have labels",
        ),
        ("matrix", "V1,V2\nTitle\n1,1.5,4\n2,2,5\n", ":2: the rows may have labels"),
        ("matrix", ",a,b\nid,,\n0,1.5,4\n1,2,5\n", ":2: the rows may have labels"),
        ("flow", "absent\n4\nabsent\n", ":3: .*found 'absent'"),
        ("ys", "ys\n1.000\n850\n", ":2: .*'1.000' is ambiguous.*write 1 or 1000"),
        ("ys", 'ys\n850\n"2,000"\n', ":3: .*'2,000' is ambiguous"),
        ("rows", "year,meanVolume\n1.000,2\n", "'1.000' is ambiguous"),
        ("flow", "flow\n1.120\n963\n", "'1.120' is ambiguous.*write 1.1200 or 1120"),
        ("labelled", "site,n\na,1\nTotal,1\n", ":3: this row sums up"),
        ("labelled", '"site","n"\n"5\\" pipe",1\n', 'write a quote as ""'),
        ("shapes", "a,b\n", "cannot be read from a table"),
    ],
)
def test_a_bad_file_names_the_cause(read, name, text, message):
    with pytest.raises(DataError, match=message):
        read(name, text)


@pytest.mark.parametrize("cell", ["<0.1", "< 0.1", ">100", "≤5", "<LOD", "n.d.", "$5", "~3", "#NV"])
def test_a_faulty_first_value_is_no_heading(read, cell):
    for name, text in ("flow", f"{cell}\n2.5\n3.5\n"), ("matrix", f"{cell},{cell}\n2.5,3\n"):
        with pytest.raises(DataError, match="file.txt:1: row 1, column 1: expected Float"):
            read(name, text)
