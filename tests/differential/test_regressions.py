"""Small programs that generated ones have shown to go wrong."""

import math

import numpy as np
import pytest
from scipy import stats

import corepl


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
    (run,) = corepl.compile_source(text).run(20, seed=1, data={"yes": True, "xs": xs}).runs
    for p, found in zip(run.words.view(float)[:, 0], run.log_weights, strict=True):
        exact = 3 * math.log(p) + stats.gamma.logpdf(xs, 2, scale=np.exp(p * xs)).sum()
        assert found == pytest.approx(exact, abs=1e-12)
