"""Loops over sites at their edges: no sites, faults, and what `explain` says of a split."""

import math

import pytest
from pruning import build, check_log_z, exact_log_z

import corepl
from corepl.api.compiling import explain

START = """include "common.mc"
include "ext/arr-ext.mc"
external n : Int
external codes : [Int]
external picks : [Int]
mexpr
let new = lam. pruned (prune (Categorical [0.5, 0.3, 0.2])) in
let score = lam x. lam k. weight (0.1 * int2float (x * k)) in
"""
LINE = START.count("\n") + 1


def mean(k):
    return 0.5 + 0.3 * math.exp(0.1 * k) + 0.2 * math.exp(0.2 * k)


def log_z(codes):
    return sum(math.log(mean(k)) for k in codes)


# Each scores site i by code i, and fails if there are too few codes.
LOOPS = {
    "two weights": "let xs = create n new in repeati (lam i. let last = last codes in"
    " score (get xs i) (get codes i - last); score (get xs i) last) n",
    "head and tail": "recursive let go = lam xs. lam ks. if null xs then () else"
    " score (head xs) (head ks); go (tail xs) (tail ks) in go (create n new) codes",
    "a sum that is scaled": "let xs = create n new in weight (int2float (foldl"
    " (lam sum. lam i. sum + get xs i * get codes i) 0 (range 0 n 1)) / int2float (10 + n - n))",
    "an array written in part": "let a = arrMake (n + 2) 0 in repeati (lam i."
    " arrSetExn a i (new ()); score (arrGetExn a i) (get codes i)) n; score (arrGetExn a n) 5",
}


@pytest.mark.parametrize("name", LOOPS)
def test_any_number_of_sites(name):
    model, codes = build(START + LOOPS[name]), [3, 1, 4, 1, 5, 9, 2, 6] * 3
    assert exact_log_z(model, n=0, codes=[], picks=[]) == 0
    for n in 1, 20, 24:
        assert exact_log_z(model, n=n, codes=codes, picks=[]) == pytest.approx(log_z(codes[:n]))
    with pytest.raises(corepl.CoreplError, match="index|past the end") as caught:
        exact_log_z(model, n=25, codes=codes, picks=[])
    assert caught.value.place.line == LINE


@pytest.mark.parametrize(("code", "by_step"), [("get codes i", False), ("get codes j", True)])
def test_a_list_of_sites_may_repeat_some_and_skip_others(code, by_step):
    loop = f"iteri (lam j. lam i. score (get xs i) ({code})) picks"
    model, codes = build(f"{START}let xs = create n new in {loop}"), [3, 1, 4, 1, 5]
    picks = [4, 0, 4, 2, 4]
    totals = [sum(codes[j if by_step else i] for j in range(5) if picks[j] == i) for i in range(5)]
    assert exact_log_z(model, n=5, codes=codes, picks=picks) == pytest.approx(log_z(totals))
    with pytest.raises(corepl.CoreplError, match="index"):
        exact_log_z(model, n=4, codes=codes, picks=picks)


def reason(write, body, **options):
    fates = explain(write("model.mc", START + body), **options)
    return next(fate for fate in fates if fate.place.line == LINE - 2)


PLATE = "let xs = create n new in\n"


@pytest.mark.parametrize(
    ("use", "cause", "remedy"),
    [
        ("iter2 score xs (tail xs)", "cuts or joins", "at its full length"),
        ("score (head xs) 1; iter2 score xs codes", "reads one site", "after the last weight"),
        ("repeati (lam i. score (get xs i) (get xs (i / 2))) n", "another index", "own step"),
        ("foldl (lam k. lam x. score x k; k * 2) 1 xs", "carries a value", "carry only"),
        ("iter (lam x. score x (assume (Poisson 1.0))) xs", "draws a value", "loop of their own"),
        ('iter (lam x. print "."; score x 1) xs', "prints", "`map`"),
        ("let y = pruned (prune (Bernoulli 0.5)) in iter (lam x. score x (if y then 1 else 2)) xs",
         "one pruned variable at every site", "`assume`"),
    ],
)  # fmt: skip
def test_explain_names_the_line_that_splits_a_plate(write, use, cause, remedy):
    fate = reason(write, PLATE + use)
    assert f"line {LINE + 1} splits its plate" in fate.reason
    assert cause in fate.reason
    assert remedy in fate.reason
    assert fate.decided_at.line == LINE + 1


@pytest.mark.parametrize(
    ("text", "remedy"),
    [
        (
            "let a = arrMake (2 * n) 0 in repeati (lam i. arrSetExn a (n + i) (new ())) n;"
            " iter (lam i. score (arrGetExn a i) 1) picks",
            "of its own",
        ),
        (
            "foldl (lam columns. lam k. map (lam column. let x = new () in"
            " score x (last column); snoc column x) columns) (make n [1]) codes",
            "a sequence of sites for each node",
        ),
    ],
)
def test_explain_says_why_variables_never_become_a_plate(write, text, remedy):
    fate = reason(write, text)
    assert f"line {LINE} splits its plate" in fate.reason
    assert remedy in fate.reason


def test_explain_says_that_a_plate_is_whole(write):
    assert "as a whole plate" in reason(write, PLATE + "iter2 score xs codes; head xs").reason
    tied = "let ys = create n new in let rates = create n new in\n"
    tied += "repeati (lam i. score (get xs i) (get ys i * get rates i)) n"
    fate = reason(write, PLATE + tied)
    assert "part of each state" in fate.reason
    assert fate.decided_at.line == LINE + 2


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("weight (int2float x)", {"prune": "off"}, "pruning is off"),
        ("weight (int2float x)", {"prune": "marked"}, "not marked"),
        ("x", {}, "no weight depends on it"),
        ("weight (assume (Uniform 0.0 (int2float (x + 1))))", {}, "needed before the last weight"),
        (
            "weight (sin (int2float (foldl (lam s. lam. s + d ()) x (make n ()))))",
            {},
            "feeds a count",
        ),
        (
            "let t = assume (Uniform 0.0 1.0) in iter (lam y. weight (t * int2float (x * y)))"
            " (create n (lam. assume (UniformDiscrete 0 1)))",
            {},
            "a loop over a plate uses it at every site",
        ),
    ],
)
def test_explain_says_why_a_finite_variable_is_not_pruned(write, text, options, cause):
    start = "external n : Int\nmexpr let x = assume (UniformDiscrete 0 2) in\n"
    start += "let d = lam. assume (UniformDiscrete 0 1) in\n"
    fate = explain(write("model.mc", start + text), **options)[0]
    assert (fate.name, fate.fate) == ("x", "sampled")
    assert cause in fate.reason


DATA = {"n": 5, "codes": [3, 1, 3, 3, 0], "picks": [4, 0, 4, 2, 1]}
CODES = DATA["codes"]
PLATE_OF_ARRAY = "let a = arrCreate n new in "

# Loops that look as if they could be rewritten, and their log Z.
TRAPS = {
    "an item that is added before the test": (
        PLATE + "iter (lam p : (Int, Int). score p.0 p.1) (foldl (lam kept. lam p : (Int, Int)."
        " let more = snoc kept p in if p.1 > 1 then more else kept) [] (zip xs codes))",
        log_z([3, 3, 3]),
    ),
    "a loop that runs itself again": (
        "recursive let go = lam d. if d <= 0 then () else repeati (lam i. let x = new () in"
        " score x i; go (d - 1); score x 1) (3 * d - 2) in go (n - 3)",
        log_z([1, 2, 3, 4] + [1] * 4),
    ),
    "an array that the inner run writes too": (
        PLATE_OF_ARRAY + "recursive let go = lam d. if d <= 0 then () else repeati (lam i."
        " arrSetExn a i (arrGetExn a i + 1); go (d - 1)) n in go (n - 3);"
        " iter2 score (create n new) codes; repeati (lam i. score (arrGetExn a i) 1) n",
        log_z(CODES) + log_z([1] * 5) + 5 * 0.6,
    ),
    "a site that comes with another value": (
        PLATE + "iter (lam p. match (if p > 1 then (p - 1, 3) else (p, p + 1)) with (i, k) in"
        " score (get xs i) k) picks",
        log_z([1, 5, 6]),
    ),
    "a read under a carried flag": (
        PLATE + "iteri (lam i. lam x. score x (if foldl (lam f. lam p."
        " if f then get codes i > p else p > x + 9) true picks then 1 else 2)) xs",
        log_z([2] * 5),
    ),
    "a fault after a weight of zero": (
        PLATE + "iteri (lam i. lam x. (if get codes i == 0 then weight (log 0.0) else ());"
        " score x (i / get codes i)) xs",
        -math.inf,
    ),
}


@pytest.mark.parametrize("name", TRAPS)
def test_a_rewrite_keeps_the_meaning(name):
    text, expected = TRAPS[name]
    assert exact_log_z(build(START + text), **DATA) == pytest.approx(expected)


def test_a_discounted_sum_is_left_as_it_is():
    text = """recursive let go = lam i. if i >= n then 0.0 else
      0.1 * int2float (get xs i * get codes i) + 0.9 * go (i + 1) in weight (go 0)"""
    result = build(START + PLATE + text).run(500, seed=1, runs=30, data=DATA)
    check_log_z(result, math.exp(log_z([k * 0.9**i for i, k in enumerate(CODES)])))


def test_a_loop_that_draws_keeps_its_checkpoints():
    text = """let zs = zipWith (lam x. lam k. score x k; let z = assume (Bernoulli 0.5) in
      observe z (Bernoulli 0.9); z) xs codes in
    let most = foldl (lam sum. lam z. if z then sum + 1.0 else sum) 1.0 zs in
    weight (0.0 * assume (Uniform 0.0 most))"""
    model = build(START + PLATE + text, prune="auto")
    result = model.run(40000, seed=1, runs=12, data=DATA | {"n": 40, "codes": [1] * 40})
    check_log_z(result, math.exp(log_z([1] * 40)) * 0.5**40)
