"""Sequences that change at one end share the rest between their versions, and come out whole."""

from collections import deque

import numpy as np
import pytest

import corepl
from corepl.passes import paths

import one_pass

STEP = "let x = {} + assume (UniformDiscrete 0 1) in weight (0.3 * int2float x); resample;"
LOOPS = {
    "fold": (
        f"foldl (lam path. lam. {STEP.format('last path')} snoc path x) [0] (make n ())",
        True,
    ),
    "recursion": (
        f"""recursive let go = lam path. if length path > n then reverse path else
        {STEP.format("head path")} go (cons x path) in go [0]""",
        True,
    ),
    "ref": (
        f"""let path = ref [0] in iteri (lam t. lam. {STEP.format("get (deref path) t")}
        if x >= 0 then modref path (snoc (deref path) x) else ()) (make n ()); deref path""",
        True,
    ),
    "map": (
        f"""let level = ref 0 in
        cons 0 (create n (lam. {STEP.format("deref level")} modref level x; x))""",
        True,
    ),
    "record and concat": (
        f"""recursive let go = lam state. if state.t == n then state.path else
        {STEP.format("last state.path")} go {{t = state.t + 1, path = state.path ++ [x]}}
        in go {{t = 0, path = [0]}}""",
        True,
    ),
    "stack": (
        f"""foldl (lam path. lam. {STEP.format("last path")} snoc (init (snoc path 9)) x)
        [0] (make n ())""",
        True,
    ),
    "read in full": (
        f"foldl (lam path. lam. {STEP.format('foldl maxi 0 path')} snoc path x) [0] (make n ())",
        False,
    ),
}


@pytest.mark.parametrize("name", LOOPS)
def test_paths_are_whole(name, monkeypatch):
    (text, is_shared), used, library = LOOPS[name], [], paths._library
    monkeypatch.setattr(paths, "_library", lambda name: used.append(name) or library(name))
    model = corepl.compile_source(f"external n : Int mexpr {text}", method="smc-bpf", prune="off")
    assert bool(used) == is_shared
    samples = np.array(list(model.run(300, seed=1, data={"n": 40}, resample_frac=1.0).samples))
    assert samples.shape == (300, 41)
    assert set(samples[:, 0]) == {0}
    assert set(np.diff(samples).ravel()) == {0, 1}


STACKS = """
external moves : [Int]
mexpr
let atFront = foldl (lam s. lam m.
  if m > 0 then cons m s else if m == 0 then tail s
  else match s with [a, b] ++ rest then cons (a + b) rest else s) [3, 2, 1] moves in
recursive let atBack = lam s. lam moves.
  match moves with [m] ++ moves then
    if m > 0 then atBack (snoc s m) moves else if m == 0 then atBack (init s) moves
    else match s with rest ++ [b, a] then atBack (snoc rest (a + b)) moves else atBack s moves
  else s
in
let queue = foldl (lam s. lam m. if m > 0 then snoc s m else tail s) [] moves in
{front = reverse atFront, back = atBack [1, 2, 3] moves, queue = queue}
"""


def test_stacks_match_python_lists(monkeypatch):
    used, library = [], paths._library
    monkeypatch.setattr(paths, "_library", lambda name: used.append(name) or library(name))
    model = one_pass.compile_source(STACKS)
    assert used.count("startPath") == 2
    random = np.random.default_rng(1)
    # Copying the longest stack at each push would move 100 GB.
    for count, highest in (8, 2), (30, 2), (30, 4), (1_000_000, 9):
        moves = random.integers(-1, highest, count).tolist()
        stack, queue = [1, 2, 3], deque()
        for move in moves:
            if move > 0:
                stack.append(move)
                queue.append(move)
                continue
            stack[-2:] = stack[-2:-1] if move == 0 else [sum(stack[-2:])] * bool(stack)
            if queue:
                queue.popleft()
        found = model.run(1, data={"moves": moves}).samples[0]
        assert [list(found[key]) for key in ("front", "back", "queue")] == [stack, stack, [*queue]]
