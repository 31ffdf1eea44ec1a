"""`diff`, in plain programs and in models."""

import math
from functools import cache
from pathlib import Path

import pytest
from scipy import special, stats
from test_printing import printed

import corepl
from corepl.errors import ModelFault

import one_pass

DERIVATIVES = Path(__file__).with_name("derivatives.mc")

# Each is the body of a function of `x`, with `n` = 3.
FAULTS = {
    "assume (Gaussian x 1.0)": "cannot be given to `assume`",
    "int2float (assume (Categorical (make n x)))": "cannot be given to `assume`",
    "assume (Empirical [(0.0, x)])": "cannot be given to `assume`",
    "observe x (Gaussian 0.0 1.0); x": "cannot be given to `observe`",
    "logObserve (Gaussian x 1.0) 0.0": "cannot be given to `logObserve`",
    "weight x; x": "cannot be given to `weight`",
    "bitsFloat (floatBits x)": "cannot be given to `floatBits`",
    "assume (Wiener ()) x": "no derivative in time",
    # Neither first derivative of the mean is there to be seen.
    "diff (lam y. assume (Gaussian ((x - 1.0) * y) 1.0)) 0.0 1.0": "cannot be given to `assume`",
    "head (diff (lam v : [Float]. v) (make n x) [x])": "direction is shorter",
    "tensorSetExn (head tensors) [0] x; tensorGetExn (last tensors) [0]": "tensors from outside",
    'x + error "stop"': "stop",
}


@cache
def faulty_model():
    lines = "".join(
        f"case {number} then diff (lam x : Float. let y : Float = {code} in y) 1.0 1.0\n"
        for number, code in enumerate(FAULTS)
    )
    return one_pass.compile_source(
        'include "internal/machine.mc"\nexternal choice : Int\nexternal n : Int\n'
        f"let tensors = make n (tensorCreateUninitFloat [1])\nmexpr switch choice\n{lines}end"
    )


@pytest.mark.parametrize("form", ["source", "open"])
def test_derivatives_by_hand(form, write, cli):
    text = DERIVATIVES.read_text("utf-8") + 'mexpr print "passed"'
    write("three.txt", "3")
    outcome = cli("check", "--test", write("m.mc", text if form == "source" else printed(text)))
    assert outcome.status == 0, outcome.err
    assert "passed" in outcome.out


@pytest.mark.parametrize("code", FAULTS)
def test_a_derivative_that_would_be_lost_is_a_located_fault(code):
    with pytest.raises(ModelFault, match=FAULTS[code]) as fault:
        faulty_model().run(1, data={"choice": list(FAULTS).index(code), "n": 3})
    assert code in fault.value.place.text


def test_a_recursion_nests_derivatives_only_so_deep(write, cli):
    text = """recursive let nth = lam k. lam x.
      if k == 0 then sin x else diff (nth (k - 1)) x 1.0 end
    mexpr iter (lam k. dprint (nth k 0.0)) [1, 3, 5]"""
    outcome = cli("run", write("m.mc", text))
    assert outcome.out == "1.-1."
    assert "m.mc:2:" in outcome.err
    assert "at most 4 deep" in outcome.err


def test_derivatives_in_and_around_an_infer(write, cli):
    text = """let mean = lam x.
      expectation (infer (Importance {particles = 5}) (lam. diff exp x 1.0))
    mexpr dprint (diff (lam x. x * mean 0.0) 1.0 1.0); diff mean 0.0 1.0"""
    outcome = cli("run", write("m.mc", text))
    assert outcome.out == "1."
    assert "cannot be given to `infer`" in outcome.err


@pytest.mark.parametrize("x", [-1.5, 0.3, 2.5, 40.5])
def test_two_derivatives_of_log_gamma(x):
    text = """external x : Float
    mexpr weight 0.0; [diff logGamma x 1.0, diff (lam x. diff logGamma x 1.0) x 1.0]"""
    (found,) = one_pass.compile_source(text).run(1, data={"x": x}).samples
    assert list(found) == pytest.approx(special.polygamma([0, 1], x), rel=1e-9)


# Library functions of `x`, each at a point where a shortcut to its value would be tempting.
SHORTCUTS = {
    "logGamma x": 3.0,
    "gammaLogPdf x 2.0 0.7": 1.0,
    "gammaLogPdf 1.0 x 0.7": 1.0,
    "gammaLogPdf x 1.0 200000.0": 2e5,
    "betaLogPdf x 2.0 0.3": 1.0,
    "betaLogPdf 2.0 x 0.3": 1.0,
    "betaLogPdf 1.0 1.0 x": 0.5,
    "dirichletLogPdf [x, 2.0, 1.0] [0.2, 0.3, 0.5]": 1.0,
    "gaussianLogPdf 1.0 2.0 x": 1.0,
    "exponentialLogPdf x 0.0": 1.0,
    "chi2LogPdf 2 x": 1.0,
    "lomaxLogPdf x x 1.0": 1.0,
    "reciprocalLogPdf x 3.0 2.0": 1.0,
    "uniformContinuousLogPdf x 3.0 2.0": 0.0,
    "bernoulliLogPmf x false": 0.5,
    "binomialLogPmf x 4 0": 0.5,
    "poissonLogPmf x 0": 1.0,
    "geometricLogPmf x 0": 0.5,
    "negativeBinomialLogPmf x 0.4 0 + negativeBinomialLogPmf x 0.4 30": 1.0,
    "betabinLogPmf 5 x 1.0 2": 1.0,
    "multinomialLogPmf [x, 1.0] 3 [0, 3]": 1.0,
    "gammaCdf x 1.0 0.5 + gammaCdf 2.0 x 9.0": 1.0,
    "gammaCdf x 1.0 9.0": 2.0,
    "gammaPpf x 1.0 0.3": 1.0,
    "gammaPpf 2.0 1.0 x": 0.5,
    "logSumExp [x, 1.0, 1.0]": 1.0,
    "tensorGetExn (matrixExponential (matrixCreate [2, 2] [-x, x, 0.0, 0.0])) [0, 1]": 0.0,
    "get (get (transitionRows (hky (make 4 0.25) x) 0.3) 0) 2": 1.0,
    "get (get (transitionRows (gtr (make 4 0.25) (cons x (make 5 1.0))) 0.3) 0) 1": 1.0,
    "get (discreteGamma x 4) 0": 1.0,
    "logSurvival {birth = x, death = 1.0, sampled = 1.0} 2.0": 1.0,
    "logOneDescendant {birth = 1.0, death = x, sampled = 0.5} 2.0": 1.0,
}


@cache
def shortcuts_model():
    files = "stats.mc", "matrix.mc", "phylo/substitution.mc", "phylo/birth-death.mc"
    lines = "".join(f"case {number} then {code}\n" for number, code in enumerate(SHORTCUTS))
    return one_pass.compile_source(
        "".join(f'include "{file}"\n' for file in files)
        + f"""external choice : Int external x : Float
        let f = lam x : Float. switch choice\n{lines}end
        mexpr weight 0.0; [diff f x 1.0, f (x + 1e-4) - f (x - 1e-4)]"""
    )


@pytest.mark.parametrize("code", SHORTCUTS)
def test_the_library_agrees_with_central_differences(code):
    data = {"choice": list(SHORTCUTS).index(code), "x": SHORTCUTS[code]}
    ((slope, difference),) = shortcuts_model().run(1, data=data).samples
    assert slope == pytest.approx(difference / 2e-4, rel=1e-6, abs=1e-8)


def test_a_program_that_never_weighs_runs_once(write, cli):
    text = "mexpr assume (Gaussian 0.0 1.0); print (float2string (diff (lam x. x * x) 3.0 1.0))"
    assert cli("run", write("m.mc", text))[:2] == (0, "6.")


def test_weighing_in_the_library_makes_a_model():
    text = """include "phylo/birth-death.mc" external tree : Tree
    mexpr observeBirthDeath {birth = diff exp 0.0 1.0, death = 0.0, sampled = 1.0} tree"""
    assert not corepl.compile_source(text).image.is_program


def test_the_new_names_may_be_a_programs_own():
    text = """type FloatA = Int
    type ModA
    con Wiener : FloatA -> ModA
    con RK4 : () -> ModA
    let diff = lam a. lam b. lam c. a - b - c
    let smoothdivf = divi
    mexpr match Wiener 8 with Wiener solveode in diff solveode (smoothdivf 5 2) 1"""
    assert list(one_pass.compile_source(text).run(2).samples) == [5, 5]


@pytest.mark.parametrize("is_printed", [False, True])
def test_a_derivative_is_arithmetic_that_delay_sees_through(is_printed, write):
    text = """external times : [Float]
    mexpr
    let a = assume (Gaussian 0.0 1.0) in
    iter (lam t. observe 1.0 (Gaussian (diff (lam t. a * (t * t)) t 1.0) 1.0)) times;
    a"""
    if is_printed:
        text = corepl.emit(write("m.mc", text), "transformed")
    result = one_pass.compile_source(text).run(2, data={"times": [0.5, 1.0]})
    exact = stats.multivariate_normal([0, 0], [[2, 2], [2, 5]]).logpdf([1, 1])
    assert result.log_z == pytest.approx(exact, abs=1e-12)


@pytest.mark.parametrize("is_printed", [False, True])
def test_a_derivative_through_a_tree_of_pruned_choices(is_printed, write):
    text = """external n : Int
    mexpr
    let k = assume (UniformDiscrete 1 3) in
    let powers = lam x. mapFromSeq subi (create n (lam i. (i, pow x (int2float i)))) in
    weight (log (diff (lam x. mapFindExn k (powers x)) 2.0 1.0));
    k"""
    if is_printed:
        text = corepl.emit(write("m.mc", text), "transformed")
    result = one_pass.compile_source(text).run(2, data={"n": 4})
    assert result.log_z == pytest.approx(math.log((1 + 4 + 12) / 3), abs=1e-12)


def test_a_checkpoint_under_diff_keeps_each_particles_tangents():
    text = """mexpr
    let z = ref 0.0 in
    let slope = diff (lam x.
      let held = ref x in
      iter (lam y.
        let step = assume (Laplace 0.0 1.0) in
        modref z (deref z + step);
        modref held (deref held + x * step);
        observe y (Gaussian (deref z) 0.5);
        resample) (make 20 1.0);
      deref held) 3.0 1.0 in
    slope - deref z"""
    result = corepl.compile_source(text, method="smc-bpf").run(500, seed=1)
    assert list(result.samples) == pytest.approx([1.0] * len(result.samples), abs=1e-12)
