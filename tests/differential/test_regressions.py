"""Small programs that generated ones have shown to go wrong."""

import math

import numpy as np
import pytest
from scipy import stats

import corepl

import one_pass


@pytest.mark.parametrize("lanes", ["0", "1"])
def test_regrouping_a_sum_of_weights_keeps_exp_and_log_accurate(lanes, monkeypatch):
    monkeypatch.setenv("COREPL_LANES", lanes)
    text = f"""-- lanes: {lanes}
        external yes : Bool
        external xs : [Float]
        mexpr
        let p = assume (Uniform 0.5 0.9) in
        iter (lam. observe yes (Bernoulli p)) xs;
        iter (lam x. observe x (Gamma 2.0 (exp (mulf p x)))) xs;
        p"""
    xs = np.array([0.5, 1.0, 3.0])
    (run,) = one_pass.compile_source(text).run(20, seed=1, data={"yes": True, "xs": xs}).runs
    for p, found in zip(run.words.view(float)[:, 0], run.log_weights, strict=True):
        exact = 3 * math.log(p) + stats.gamma.logpdf(xs, 2, scale=np.exp(p * xs)).sum()
        assert found == pytest.approx(exact, abs=1e-12)


def test_closures_of_one_lambda_may_capture_different_types():
    text = """include "common.mc"
        external k : Int
        mexpr
        let later = lam xs. lam. length xs in
        let sizes = [later (make k 1), later (make 3 (int2float k)), later (make k [k])] in
        let half = if eqi k 2 then compose floorfi (lam n. divf (int2float n) 2.0)
          else compose length (lam n. make n k) in
        recursive let turn = lam n. lam f.
          if eqi n 0 then f () else turn (subi n 1) (later [n, k]) in
        (map (lam f. f ()) (join (make k sizes)), half 8, turn k (later (make k true)))"""
    (sample,) = one_pass.compile_source(text).run(1, data={"k": 2}).samples
    assert (list(sample[0]), sample[1], sample[2]) == ([2, 3, 2] * 2, 4, 2)


def test_closures_of_one_lambda_may_capture_different_records():
    text = """external k : Int
        mexpr
        let reader = lam cell. lam read. lam. read (deref cell) in
        let narrow = reader (ref {a = k}) (get (make k (lam r. r.a)) 1) in
        let wide = reader (ref {b = 7, c = k}) (get (make k (lam r. addi r.b r.c)) 1) in
        create k (lam i. (if eqi i 0 then narrow else wide) ())"""
    assert one_pass.compile_source(text).run(1, data={"k": 2}).samples.tolist() == [[2, 9]]


def test_a_distribution_may_change_in_a_recursion():
    text = """external k : Int
        mexpr
        recursive let last = lam n. lam d.
          if eqi n 0 then assume d else last (subi n 1) (UniformDiscrete n n)
        in last k (UniformDiscrete 0 0)"""
    assert one_pass.compile_source(text).run(1, data={"k": 2}).samples.tolist() == [1]


def test_sequences_of_two_types_may_grow_across_checkpoints():
    text = """external k : Int
        mexpr
        let ints = create k (lam i. resample; i) in
        let pairs = create k (lam i. resample; (int2float i, true)) in
        (last ints, (last pairs).0)"""
    model = corepl.compile_source(text, method="smc-bpf")
    assert model.run(1, data={"k": 3}).samples.tolist() == [(2, 2.0)]
