"""Pruning does shared work once, and gives up tables that each particle would pay dearly for."""

import math

import numpy as np
import pytest
from scipy import special, stats

import one_pass

CHAIN = """external moves : [[Float]]
external ys : [Float]
let next = lam before. lam y. lam sd.
  let state = assume (Categorical (get moves before)) in
  observe y (Gaussian (int2float state) sd); state
"""
PATHS = {
    "fold": "tail (foldl (lam path. lam y. snoc path (next (last path) y 1.0)) [0] ys)",
    "recursion": """recursive let go = lam before. lam ys.
        if null ys then [] else let state = next before (head ys) 1.0 in
        cons state (go state (tail ys)) in go 0 ys""",
}


def sticky(states):
    return np.ones((states, states)) + 49 * np.eye(states)


def forward(moves, ys, sd=1.0):
    """log Z, and the law of the last state."""
    with np.errstate(divide="ignore"):
        log_moves = np.log(moves / moves.sum(axis=1, keepdims=True))
    logs = np.where(np.arange(len(moves)) == 0, 0.0, -np.inf)
    for y in ys:
        logs = special.logsumexp(logs[:, None] + log_moves, axis=0)
        logs += stats.norm(np.arange(len(moves)), sd).logpdf(y)
    return special.logsumexp(logs), special.softmax(logs)


@pytest.mark.parametrize("name", PATHS)
def test_particles_draw_their_paths_from_one_forward_pass(small_heap, name):
    small_heap(32)
    moves, ys = sticky(40), np.arange(300) / 10
    model = one_pass.compile_source(f"{CHAIN}mexpr {PATHS[name]}")
    result = model.run(2000, seed=1, threads=1, data={"moves": moves, "ys": ys})
    log_z, law = forward(moves, ys)
    assert result.log_z == pytest.approx(log_z, abs=1e-8)
    last, mean = np.asarray(result.samples)[:, -1], law @ np.arange(40)
    assert last.mean() == pytest.approx(mean, abs=4 * last.std() / math.sqrt(2000))


def test_a_filter_draws_states_whose_tables_each_particle_would_make():
    text = f"{CHAIN}mexpr let sd = if assume (Laplace 0.0 1.0) < 50.0 then 1.0 else 2.0 in\n"
    model = one_pass.compile_source(text + "foldl (lam s. lam y. next s y sd) 0 ys")
    ys = np.arange(30) / 10
    small, large = (
        model.run(500, seed=1, runs=20, data={"moves": sticky(n), "ys": ys}) for n in (16, 17)
    )
    assert small.log_z == pytest.approx(forward(sticky(16), ys)[0], abs=1e-9)
    assert 1e-4 < large.log_z_se < 0.1
    assert large.log_z == pytest.approx(forward(sticky(17), ys)[0], abs=4 * large.log_z_se)


def test_a_wide_chain_keeps_chances_too_small_for_a_float():
    """The first readings all but rule out the state that the later ones favour."""
    moves = np.eye(12) + np.eye(12, k=1) * 0.5
    rows = ", ".join(str(row) for row in moves.tolist())
    text = f"""external ys : [Float]
    mexpr let moves = [{rows}] in foldl (lam before. lam y.
      let state = assume (Categorical (get moves before)) in
      observe y (Gaussian (int2float state) 0.02); state) 0 ys"""
    ys = [1.0, 2.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0]
    result = one_pass.compile_source(text).run(2, seed=1, data={"ys": ys})
    assert result.log_z == pytest.approx(forward(moves, ys, 0.02)[0], rel=1e-10)


def test_a_grid_that_is_too_wide_is_drawn_without_bias():
    text = """external width : Int
    let tie = lam a : Bool. lam b. weight (if a == b then 0.2 else 0.0)
    let coins = lam. create width (lam. assume (Bernoulli 0.5))
    mexpr head (foldl (lam above. lam.
      let row = coins () in
      iteri (lam j. lam s. tie s (get above j); if j > 0 then tie s (get row (j - 1)) else ()) row;
      row) (coins ()) (make width ()))"""
    width = 10
    states = (np.arange(2**width)[:, None] >> np.arange(width)) & 1
    across = np.exp(0.2 * (states[:, 1:] == states[:, :-1]).sum(axis=1)) / 2**width
    down = np.exp(0.2 * (states[:, None] == states).sum(axis=2))
    sums = np.full(2**width, 0.5**width)
    for _ in range(width):
        sums = sums @ down * across
    result = one_pass.compile_source(text).run(300, seed=1, runs=20, data={"width": width})
    assert 1e-4 < result.log_z_se < 0.1
    assert result.log_z == pytest.approx(math.log(sums.sum()), abs=4 * result.log_z_se)
