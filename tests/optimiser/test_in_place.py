"""`set` writes in place only where no one can tell."""

import pytest

from corepl import pipeline

import one_pass

BUMP = "set s (modi i 5) (get s (modi i 5) + i)"
# The loop, over `s` = five zeros and `is` = 0 .. 9; its result; whether it is done in place.
CASES = {
    "fold": (f"foldl (lam s. lam i. {BUMP}) s is", [5, 7, 9, 11, 13], True),
    "the original is kept": (
        f"concat (foldl (lam s. lam i. {BUMP}) s is) s",
        [5, 7, 9, 11, 13] + [0] * 5,
        True,
    ),
    "nested, in a branch": (
        f"foldl (lam s. lam. foldl (lam s. lam i. if i < 5 then {BUMP} else s) s is) s is",
        [0, 10, 20, 30, 40],
        True,
    ),
    "recursion": (
        f"recursive let go = lam s. lam i. if i == length is then reverse s "
        f"else go ({BUMP}) (i + 1) in go s 0",
        [13, 11, 9, 7, 5],
        True,
    ),
    "across checkpoints": (
        f"foldl (lam s. lam i. weight (assume (Gaussian 0.0 1.0)); resample; {BUMP}) s is",
        [5, 7, 9, 11, 13],
        True,
    ),
    "the old one is read": (
        "foldl (lam s. lam i. let t = set s 0 i in set t 1 (get s 0)) s is",
        [9, 8, 0, 0, 0],
        False,
    ),
    "the old one is chosen": (
        "foldl (lam s. lam i. let t = set s 0 i in if get t 0 > 3 then s else t) s is",
        [3, 0, 0, 0, 0],
        False,
    ),
    "an inner loop reads the old one": (
        "foldl (lam s. lam. foldl (lam t. lam i. set t 0 (get s 0 + 1)) s is) s is",
        [10, 0, 0, 0, 0],
        True,
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_set_in_a_loop(name, monkeypatch):
    (text, expected, in_place), update, changed = CASES[name], pipeline.update_in_place, []
    monkeypatch.setattr(
        pipeline, "update_in_place", lambda p: changed.append(update(p)) or changed[-1]
    )
    model = one_pass.compile_source(f"external s : [Int] external is : [Int] mexpr {text}")
    result = model.run(50, seed=1, resample_frac=1.0, data={"s": [0] * 5, "is": range(10)})
    assert [list(row) for row in result.samples] == [expected] * 50
    assert changed == [in_place]
