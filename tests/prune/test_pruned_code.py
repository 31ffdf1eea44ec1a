"""The ways in which a program can use a pruned value. Each case is a branch of one program."""

import math

import numpy as np
import pytest
from pruning import build, check_law, check_log_z, exact_log_z, joint_table
from scipy import stats

import corepl
from corepl.api.compiling import emit, explain

import one_pass

P, MOVES = [0.5, 0.3, 0.2], [[0.8, 0.2, 0.0], [0.1, 0.6, 0.3], [0.3, 0.3, 0.4]]
TWO_MOVES = np.linalg.matrix_power(MOVES, 2)
START = f"""
include "common.mc"
external which : Int
mexpr
let p = {P} in
let moves = {MOVES} in
let x = pruned (prune (Categorical p)) in
let y = pruned (prune (Categorical (get moves x))) in
"""


def mean(weight):
    return joint_table((3, 3), lambda x, y: P[x] * MOVES[x][y] * weight(x, y)).sum()


def normal(x, mean, sd=1.0):
    return stats.norm.pdf(x, mean, sd)


def forward(belief, likelihoods):
    for likelihood in likelihoods:
        belief = belief @ MOVES * likelihood
    return belief.sum()


EXACT = {
    "under itself": ("observe y (Categorical (get moves y))", mean(lambda x, y: MOVES[y][y])),
    "a Bool": (
        "let b = pruned (prune (Bernoulli (0.25 * int2float y))) in observe b (Bernoulli 0.9);"
        "weight (if b && x == 1 then 1.0 else 0.0)",
        mean(lambda x, y: y / 4 * 0.9 * math.exp(x == 1) + (1 - y / 4) * 0.1),
    ),
    "a range that depends on a parent": (
        "let u = pruned (prune (UniformDiscrete (x - 2) y)) in weight (int2float (u * y))",
        mean(lambda x, y: np.exp(np.arange(x - 2, y + 1) * y).mean()),
    ),
    "a Binomial": (
        "observe 2 (Poisson (int2float (y + pruned (prune (Binomial 4 0.3)))))",
        mean(
            lambda x, y: stats.binom.pmf(range(5), 4, 0.3) @ stats.poisson.pmf(2, y + np.arange(5))
        ),
    ),
    "a count far below the smallest float": (
        "let u = pruned (prune (Binomial 900 0.1)) in weight (if u == 900 then 2072.0 else -50.0);"
        " let v = pruned (prune (Binomial 900 0.1)) in resample; assume (Beta 1.0 1.0);"
        " observe (v == 900) (Bernoulli 1.0); assume (Beta 1.0 1.0); weight (int2float v + 1172.0)",
        math.exp(2 * (900 * math.log(0.1) + 2072)),
    ),
    "probabilities whose product is below the smallest float": (
        "repeati (lam. observe x (Categorical [1e-200, 1e-200, 1.0]); weight (log 1e-5)) which;"
        " repeati (lam. cancel (observe x (Categorical [1e-200, 1e-200, 1.0]));"
        " weight (log (1e5 * int2float (1 + x / 3)))) which",
        1.0,
    ),
    "a branch that chooses a law": (
        "let z = if x == 0 then 2 else if y == 0 then pruned (prune (UniformDiscrete 0 1))"
        " else pruned (prune (Categorical p)) in weight (int2float z)",
        mean(lambda x, y: np.exp([0, 1, 2]) @ ([0, 0, 1] if x == 0 else P if y else [0.5, 0.5, 0])),
    ),
    "weights and checkpoints under a branch": (
        "if x < y then observe 1.0 (Gaussian 0.0 1.0); resample; weight 1.0"
        " else repeati (lam i. weight (negf (int2float (i * y)))) (x + 1)",
        mean(lambda x, y: normal(1, 0) * math.e if x < y else math.exp(-y * x * (x + 1) / 2)),
    ),
    "a recursive function": (
        "recursive let fib = lam n. if n < 2 then 1.0 else fib (n - 1) + fib (n - 2) in"
        " weight (log (fib (x + 2 * y)))",
        mean(lambda x, y: [1, 1, 2, 3, 5, 8, 13][x + 2 * y]),
    ),
    "a chain by tail calls": (
        "recursive let walk = lam state. lam n. if n == 0 then state else"
        " walk (pruned (prune (Categorical (get moves state)))) (n - 1) in"
        " observe (walk y 50) (Categorical p)",
        P @ np.linalg.matrix_power(MOVES, 51) @ P,
    ),
    "a hidden Markov chain": (
        "let first = pruned (prune (Categorical p)) in weight (int2float first);"
        " foldl (lam s. lam i. let t = pruned (prune (Categorical (get moves s))) in"
        " weight (if t == i % 3 then 1.0 else 0.0); t) first (create 40 (lam i. i)); ()",
        forward(P * np.exp([0, 1, 2]), [np.exp(np.eye(3)[i % 3]) for i in range(40)]),
    ),
    "a chain that leaves a state and needs it again": (
        "foldl (lam s. lam i. let t = pruned (prune (Bernoulli (if s then 1.0 else 0.5))) in"
        " weight (if t == (i < 20) then 50.0 else if i < 20 then -50.0 else -100.0); t)"
        " false (create 40 (lam i. i)); ()",
        0.5**40,
    ),
    "a count carried through a loop": (
        "let total = foldl (lam n. lam. if pruned (prune (Bernoulli 0.4)) then n + 1 else n) x"
        " (make 30 ()) in observe 11.0 (Gaussian (int2float total) 1.0)",
        mean(lambda x, y: stats.binom.pmf(range(31), 30, 0.4) @ normal(11, x + np.arange(31))),
    ),
    "stored with plain values": (
        "let cell = ref [] in repeati (lam i."
        " modref cell (cons {v = if i < 20 then i else y} (deref cell))) 22;"
        " iter (lam item. weight (0.01 * int2float item.v)) (deref cell)",
        mean(lambda x, y: math.exp(1.9 + 0.02 * y)),
    ),
    "a tensor that is written": (
        "let t = tensorCreateDense [3] (lam. 0.0) in tensorSetExn t [which % 3] 1.0;"
        " iter (lam i. tensorSetExn t [i] (int2float i)) (create which (lam i. i % 3));"
        " weight (tensorGetExn t [y])",
        mean(lambda x, y: math.exp(y)),
    ),
    "tensors made from one pruned value and from many": (
        "let new = lam. tensorCreateDense [which] (lam. pruned (prune (Categorical p))) in"
        " let ts = foldl (lam ts. lam. snoc ts (new ())) [tensorCreateDense [2] (lam. x)]"
        " (make (which / which) ()) in iter (lam t. weight (int2float (tensorGetExn t [1]))) ts",
        mean(lambda x, y: math.exp(x)) * (P @ np.exp([0, 1, 2])),
    ),
    "a cancel where the weight is already zero": (
        "observe y (Categorical [0.0, 0.4, 0.6]); cancel (observe y (Categorical [0.0, 0.5, 0.5]))",
        mean(lambda x, y: [0, 0.8, 1.2][y]),
    ),
    "code that fails only at impossible states": (
        'weight (if x == 0 && y == 2 then error "impossible" else 0.0);'
        " observe (y < 2) (Bernoulli 1.0); weight (get [1.0, 2.0] y)",
        mean(lambda x, y: math.exp(y + 1) * (y < 2)),
    ),
    "a mixture over data": (
        "iter (lam r. let z = pruned (prune (Categorical (get moves y))) in"
        " observe r (Gaussian (int2float z) 1.0)) (create 40 (lam i. 0.05 * int2float i))",
        mean(lambda x, y: np.prod(normal(0.05 * np.arange(40)[:, None], [0, 1, 2]) @ MOVES[y])),
    ),
    "plates made from a plate": (
        "let xs = create 20 (lam. prune (Categorical p)) in let below = lam parents."
        " map (lam s : PruneInt. prune (Categorical (get moves (pruned s)))) parents in"
        " let see = lam k."
        " iter (lam s : PruneInt. observe k (Categorical (get moves (pruned s)))) in"
        " let ys = below xs in see 2 (below ys); see 0 (below xs); see 1 ys",
        mean(lambda x, y: TWO_MOVES[y][2] * TWO_MOVES[x][0] * MOVES[y][1]) ** 20,
    ),
    "a plate of Bools under Floats": (
        "let zs = create 40 (lam. prune (Bernoulli 0.3)) in iteri (lam i. lam z."
        " observe (int2float i) (Gaussian (if pruned z then 30.0 else 5.0) 9.0)) zs",
        np.prod(normal(np.arange(40)[:, None], [5, 30], 9) @ [0.7, 0.3]),
    ),
}

SAMPLED = {
    "the mean of a draw": (
        "let m = assume (Gaussian (int2float x) 1.0) in observe m (Gaussian (int2float y) 1.0)",
        mean(lambda x, y: normal(x, y, math.sqrt(2))),
    ),
    "an effect under a branch": (
        "let cell = ref 0.0 in"
        " (if y == 1 then repeati (lam. modref cell (deref cell + 0.5)) which else ());"
        " weight (deref cell * int2float x / int2float which)",
        mean(lambda x, y: math.exp(0.5 * x * (y == 1))),
    ),
    "a read that a write overtakes": (
        "let t = tensorCreateDense [3] (lam i. int2float (head i)) in"
        " let old = tensorGetExn t [y] in repeati (lam i. tensorSetExn t [i % 3] 9.0) which;"
        " weight (old + 0.01 * tensorGetExn t [x])",
        mean(lambda x, y: math.exp(y + 0.09)),
    ),
    "a sequence that is observed": (
        "observe (snoc (make which 0) x) (Multinomial 1 (make (which + 1) 1.0));"
        " weight (log (int2float (which + 1)))",
        P[1],
    ),
    "too many values": (
        "let u = pruned (prune (UniformDiscrete x 1000000000000)) in weight (1e-12 * int2float u)",
        math.e - 1,
    ),
}

FAULTS = {
    "probability zero": "cancel (observe y (Categorical [0.0, 0.5, 0.5]))",
    "index": "get [1, 2] y; ()",
    "NaN": "weight (sqrt (int2float (y - 1)))",
    "Categorical": "observe 1 (Categorical [int2float (y - 1), 2.0])",
    "weight.*NaN|NaN.*weight": "weight (log (int2float y - 0.5)); weight (log (int2float y - 0.5))",
    "Bernoulli": "observe (pruned (prune (Bernoulli (int2float y)))) (Bernoulli 0.5)",
}

CASES = [code for code, _ in (*EXACT.values(), *SAMPLED.values())] + list(FAULTS.values())
PROGRAM = START + "".join(f"if which == {i} then ({code}) else\n" for i, code in enumerate(CASES))


def line_of(code):
    return START.count("\n") + 1 + CASES.index(code)


@pytest.fixture(scope="module")
def cases():
    return build(PROGRAM + "()", method="smc-bpf")


@pytest.mark.parametrize("name", EXACT)
def test_one_particle_is_exact(cases, name):
    code, z = EXACT[name]
    assert exact_log_z(cases, which=CASES.index(code)) == pytest.approx(math.log(z), abs=1e-10)


@pytest.mark.parametrize("name", SAMPLED)
def test_other_uses_draw_it(cases, name):
    code, z = SAMPLED[name]
    check_log_z(cases.run(500, seed=1, runs=30, data={"which": CASES.index(code)}), z)


@pytest.mark.parametrize("message", FAULTS)
def test_a_fault_at_a_possible_state_is_located(cases, message):
    with pytest.raises(corepl.CoreplError, match=message) as caught:
        cases.run(1, seed=1, data={"which": CASES.index(FAULTS[message])})
    assert caught.value.place.line == line_of(FAULTS[message])


UNMARKED = """
mexpr
let rain = assume (Bernoulli 0.2) in
let sprinkler = if rain then assume (Bernoulli 0.01) else assume (Bernoulli 0.4) in
let idle = assume (UniformDiscrete 0 1) in
observe true (Bernoulli (if rain || sprinkler then 0.9 else 0.05));
map (lam b. if b then 1 else 0) [rain, sprinkler, idle == 1]
"""


def sprinkled(rain, sprinkler, _):
    on = 0.01 if rain else 0.4
    return [0.8, 0.2][rain] * [1 - on, on][sprinkler] * (0.9 if rain or sprinkler else 0.05) / 2


def test_unmarked_variables_are_summed_out_by_default():
    table = joint_table((2, 2, 2), sprinkled)
    result = one_pass.compile_source(UNMARKED).run(20000, seed=1)
    assert result.log_z == pytest.approx(math.log(table.sum()), abs=1e-12)
    check_law(result, table)


def test_the_transformed_program_has_the_same_z(examples):
    text = emit(examples / "three_species.mc", "transformed")
    assert exact_log_z(build(text, prune="off")) == pytest.approx(-5.298346081, abs=1e-8)


def test_explain_says_what_is_summed_out_and_what_is_drawn(write):
    model = write("model.mc", UNMARKED)
    fates = {fate.name: fate.fate for fate in explain(model)}
    assert (fates["rain"], fates["sprinkler"], fates["idle"]) == ("pruned", "pruned", "sampled")
    assert {fate.fate for fate in explain(model, prune="marked")} == {"sampled"}

    text = (
        START
        + "let m = assume (Gaussian (int2float y) 1.0) in\nobserve m (Gaussian (int2float x) 1.0)"
    )
    x, y, _ = explain(write("drawn.mc", text), delay="none")
    assert (x.fate, y.fate) == ("pruned", "sampled")
    assert "exact conditional" in y.reason
    assert "assume (Gaussian" in y.decided_at.text


def test_picks_that_steer_the_program_are_left_alone(examples):
    picks = [fate for fate in explain(examples / "phylogeny.mc") if fate.name in ("i", "j")]
    assert [fate.fate for fate in picks] == ["sampled", "sampled"]


@pytest.mark.parametrize("delay", ["static", "dynamic"])
def test_pruning_composes_with_delay(delay):
    text = """mexpr
    let rate = assume (Beta 2.0 3.0) in
    let flag = prune (Bernoulli rate) in
    let means = [assume (Gaussian 0.0 1.0), assume (Gaussian 3.0 2.0)] in
    let label = prune (Categorical (if pruned flag then [0.9, 0.1] else [0.2, 0.8])) in
    observe true (Bernoulli rate);
    observe 1.0 (Gaussian (get means (pruned label)) 1.0)"""
    first = 0.5 * 0.9 + 0.5 * 0.2
    z = 0.4 * (first * normal(1, 0, math.sqrt(2)) + (1 - first) * normal(1, 3, math.sqrt(5)))
    check_log_z(build(text, delay=delay, prune="auto").run(500, seed=1, runs=30), z)


def test_the_last_state_of_a_chain_has_its_posterior():
    text = f"""mexpr
    let final = foldl (lam s. lam i.
      let t = assume (Categorical (get {MOVES} s)) in
      weight (int2float (t * (i % 2))); t) 0 (create 40 (lam i. i)) in
    [final]"""
    table = np.array([1.0, 0, 0])
    for i in range(40):
        table = table @ MOVES * np.exp(np.arange(3) * (i % 2))
    result = one_pass.compile_source(text).run(20000, seed=1)
    assert result.log_z == pytest.approx(math.log(table.sum()), abs=1e-10)
    check_law(result, table)


@pytest.mark.parametrize(
    ("noise", "fate"), [("1.0", "pruned"), ("assume (Exponential 1.0)", "sampled")]
)
def test_a_recorded_path_is_left_alone_where_resampling_would_copy_it(write, noise, fate):
    text = f"""external readings : [Float]
    mexpr
    foldl (lam path. lam reading.
      let state = assume (Categorical (get {MOVES} (last path))) in
      observe reading (Gaussian (int2float state) ({noise}));
      snoc path state) [0] readings"""
    assert explain(write("path.mc", text))[0].fate == fate


def test_a_run_can_go_on_after_impossible_evidence(capfd):
    text = f"""include "common.mc"
    external n : Int
    mexpr
    let step = lam s. pruned (prune (Categorical (get {MOVES} s))) in
    let never_ = lam s. observe 3 (Categorical (get {MOVES} s)) in
    let found = infer (Importance {{particles = 5, earlyStop = false}}) (lam.
      let xs = create n (lam. step 1) in
      let ys = map step xs in
      iter never_ ys;
      iter2 (lam x. lam y. never_ (x * y % 3)) (create n (lam. step 2)) ys;
      iter never_ xs;
      head xs + head ys + foldl (lam s. lam. let t = step s in never_ t; t) 0 (make n ())) in
    let samples = (distEmpiricalSamples found).0 in
    printLn (int2string (length samples) ++ " " ++ float2string (distEmpiricalNormConst found))"""
    build(text).run(1, seed=1, data={"n": 3})
    assert capfd.readouterr().out == "5 -inf\n"
