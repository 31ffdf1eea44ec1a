"""Resampled particles share the cells that they hoard, and give just what copying them gives."""

import numpy as np
import pytest

from corepl import pipeline

import one_pass

HEADER = """include "map.mc"
external n : Int
let new = lam mean. assume (Gaussian mean 1.0)
let noise = lam. if assume (Bernoulli 0.3) then 3.0 else 0.5
let see = lam i. lam mean. observe (sin (int2float i)) (Gaussian mean (noise ()))
let visit = lam groups. lam f. iter (lam i. f i (get groups (7 * i % n))) (range 0 (3 * n) 1)
mexpr
"""
HOARDS = {
    "groups": "let gs = create n (lam. new 0.0) in visit gs see; gs",
    "groups, with variables that are dropped": """let slope = new 0.0 in
        let gs = create n (lam. new 0.0) in
        visit gs (lam i. lam g. see i (new (g + slope * cos (int2float i)))); cons slope gs""",
    "groups in a map": """let gs = foldl (lam m. lam k. mapInsert k (new 0.0) m) (mapEmpty subi)
        (range 0 n 1) in visit (range 0 n 1) (lam i. lam k. see i (mapFindExn k gs));
        mapValues gs""",
    "buffers": """let gs = create n (lam. assume (Dirichlet (make 20 1.0))) in
        visit gs (lam i. lam g. observe (i % 2 + assume (Binomial 3 0.2)) (Categorical g));
        head gs""",
    "a path": "foldl (lam p. lam i. let x = new (last p) in see i x; snoc p x) [0.0] (range 0 n 1)",
    "frames": """recursive let go = lam i. lam before.
        if i == n then [] else let x = new before in see i x; cons x (go (i + 1) x) in go 0 0.0""",
    "pruned labels": """let gs = create n (lam. prune (Categorical [0.3, 0.7])) in
        visit gs (lam i. lam g.
          observe 0.2 (Gaussian (int2float (pruned g)) (1.0 + absf (new 0.0))));
        map (lam g : PruneInt. int2float (pruned g)) gs""",
    "refs": """let gs = create n (lam. ref 0.0) in
        visit gs (lam i. lam g. modref g (deref g + assume (Laplace 0.0 1.0)); see i (deref g));
        map deref gs""",
}
OTHERS = {
    "a few groups": """let gs = create 30 (lam. new 0.0) in
        iter (lam i. see i (get gs (i % 30))) (range 0 n 1); 0""",
    "a state that is made afresh": """head (foldl (lam xs. lam i.
        let xs = map (lam x. new (x + head xs)) xs in see i (last xs); xs)
        (make n 0.0) (range 0 9 1))""",
    "refs that are returned": """let gs = create n (lam. ref 0.0) in
        visit gs (lam i. lam g. modref g (assume (Laplace 0.0 1.0)); see i (deref g)); gs""",
}


def compiled(monkeypatch, text, shares=True, **options):
    """Also says whether it has a store."""
    changes, share_cells = [], pipeline.share_cells

    def noting(compilation):
        changes.append(shares and share_cells(compilation))
        return changes[-1]

    with monkeypatch.context() as patch:
        patch.setattr(pipeline, "share_cells", noting)
        return one_pass.compile_source(f"{HEADER}{text} -- {shares}", **options), any(changes)


@pytest.mark.parametrize(
    ("name", "method"), [*((name, "smc-bpf") for name in HOARDS), ("groups", "smc-apf")]
)
def test_a_store_changes_no_number(monkeypatch, name, method):
    runs = []
    for shares in True, False:
        model, has_store = compiled(monkeypatch, HOARDS[name], shares, method=method)
        assert has_store == shares
        runs.append(model.run(200, seed=1, data={"n": 300}, threads=3 if shares else 1))
    assert runs[0].log_z == runs[1].log_z
    assert np.array_equal(runs[0].samples, runs[1].samples)


@pytest.mark.parametrize("name", OTHERS)
def test_other_cells_are_left_alone(monkeypatch, name):
    assert not compiled(monkeypatch, OTHERS[name])[1]


@pytest.mark.parametrize(
    ("text", "n", "particles"),
    [
        (HOARDS["a path"], 2000, 500),
        (HOARDS["frames"], 2000, 500),
        # A million variables are made and dropped in each particle.
        (
            """let gs = create 100 (lam. new 0.0) in
            iter (lam i. see i (new (get gs (i % 100)))) (range 0 n 1); head gs""",
            1_000_000,
            2,
        ),
    ],
    ids=["a path", "frames", "dropped variables"],
)
def test_the_heap_stays_small(small_heap, text, n, particles):
    small_heap(24)
    result = one_pass.compile_source(HEADER + text).run(particles, seed=1, data={"n": n}, threads=1)
    assert np.isfinite(result.log_z)
