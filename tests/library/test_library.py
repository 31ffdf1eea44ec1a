"""The library's own `utest`s, its faults, and its services."""

from functools import cache
from pathlib import Path

import pytest

from corepl.errors import ModelFault
from corepl.paths import STDLIB

import one_pass

SELF_TESTING = [
    *(path for path in sorted(STDLIB.rglob("*.mc")) if "\nutest" in path.read_text("utf-8")),
    Path(__file__).with_name("intrinsics.mc"),
]

# Each has `n` = 3.
FAULTS = {
    "head (make (n - 3) 1)": "empty sequence",
    "last (make (n - 3) 1)": "empty sequence",
    "head (set [1] n 1)": "outside the sequence",
    "head (splitAt [1] n).0": "outside the sequence",
    "head (subsequence [1] n 1)": "outside the sequence",
    "head (range 0 1 (n - 3))": "step",
    "randIntU n 3": "range",
    "tensorGetExn (tensorCreateUninitInt [3, 3]) [0, n]": "outside the tensor",
    "tensorGetExn (tensorCreateUninitInt [3, 3]) [n]": "one index for each",
    "tensorLinearGetExn (tensorCreateUninitInt [3]) n": "outside the tensor",
    "tensorRank (tensorCreateUninitInt [-n, -n])": "negative",
    "tensorRank (tensorCreateUninitInt (make n 4294967296))": "too large",
    "tensorRank (tensorReshapeExn (tensorCreateUninitInt [2]) [n])": "number of elements",
    "tensorRank (tensorSubExn (tensorCreateUninitInt [3]) 1 n)": "outside the tensor",
    "tensorRank (matrixCreate [n, 1] [1.0])": "an entry for each",
    "tensorRank (matrixMul (rvecCreate n (make n 1.0)) (rvecCreate 1 [1.0]))": "a column for each",
    "arrGetExn (arrMake 3 0) n": "outside the array",
    "matGetExn (matMake extArrKindInt 3 3 0) 0 n": "outside the matrix",
    "mapFindExn n (mapFromSeq subi [(1, 1)])": "not in the map",
    'floorfi (string2float "1x")': "not a number",
    'length (readFile "absent.txt")': "cannot read 'absent.txt'",
    'writeFile "absent/file.txt" ""; 0': "cannot write",
}


@cache
def faulty_model():
    lines = "".join(f"case {number} then {code}\n" for number, code in enumerate(FAULTS))
    return one_pass.compile_source(
        'include "matrix.mc"\ninclude "ext/mat-ext.mc"\nexternal choice : Int\nexternal n : Int\n'
        f"mexpr switch choice\n{lines}end"
    )


@pytest.mark.parametrize("path", SELF_TESTING, ids=lambda path: path.name)
def test_utests_pass(cli, path):
    outcome = cli("check", "--test", path)
    assert outcome.status == 0, outcome.err


@pytest.mark.parametrize("code", FAULTS)
def test_a_fault_names_the_calling_line(code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ModelFault, match=FAULTS[code]) as fault:
        faulty_model().run(1, data={"choice": list(FAULTS).index(code), "n": 3})
    assert code in fault.value.place.text


def test_files_and_printing(write, capfd):
    one_pass.compile_source(
        """include "common.mc"
        mexpr
        writeFile "note.txt" "å\\r\\n";
        writeFile "copy.txt" (readFile "note.txt");
        deleteFile "note.txt";
        printSeqLn (map (lam path. bool2string (fileExists path)) ["note.txt", "copy.txt"]);
        dprintLn (1, [2.5]);
        printError "careful"
        """
    ).run(1)
    assert Path("copy.txt").read_bytes() == "å\r\n".encode()
    assert capfd.readouterr() == ("falsetrue\n(1, [2.5])\n", "careful")


def test_exit_ends_the_program_with_its_status():
    with pytest.raises(SystemExit) as leaving:
        one_pass.compile_source("mexpr exit 3; ()").run(1)
    assert leaving.value.code == 3
