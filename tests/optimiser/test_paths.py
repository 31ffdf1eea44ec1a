"""Sequences that grow across checkpoints are shared by resampled particles, and come out whole."""

import numpy as np
import pytest

import corepl
from corepl.passes import paths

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
