"""Small models of three parameters, `a`, `b` and `c`, by topic.

Each parameter lies between -1 and 1, and is exactly 0 where its coordinate is. Every snippet is
smooth there, so one that uses `1.0 + a` as a shape, or `a` as a coefficient, meets a special value.
"""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

_random = np.random.default_rng(0)
DATA = {
    "two": 2,
    "many": 21,
    "xs": _random.normal(size=40).round(2).tolist(),
    "ys": _random.normal(size=40).round(2).tolist(),
    "counts": _random.poisson(3, 40).tolist(),
    "groups": _random.integers(0, 3, 40).tolist(),
    "flags": (_random.random(40) < 0.4).tolist(),
    "sizes": [1.0 + i % 7 for i in range(40)],
    "rows": _random.normal(size=(6, 3)).round(2).tolist(),
    "points": [{"x": 0.25 * i, "y": 1.0 - 0.5 * i} for i in range(5)],
    "alignment": [
        {"name": name, "sites": [*sites * 3, 15, 5]}
        for name, sites in zip("pqrs", (2 ** _random.integers(0, 4, (4, 7))).tolist(), strict=True)
    ],
}

HEADER = f"""include "stats.mc"
include "map.mc"
include "matrix.mc"
include "ode.mc"
include "ext/mat-ext.mc"
include "phylo/clade.mc"
include "phylo/birth-death.mc"
include "internal/machine.mc"
include "{Path(__file__).with_name("cells.mc").as_posix()}"
external two : Int
external many : Int
external xs : [Float]
external ys : [Float]
external sizes : [Float]
external counts : [Int]
external groups : [Int]
external flags : [Bool]
external rows : [[Float]]
external points : [{{x : Float, y : Float}}]
external alignment : Alignment
type Sum
con Number : Float -> Sum
con Both : (Sum, Float, Sum) -> Sum
con Later : (Float -> Float) -> Sum
mexpr
let parameter = lam. assume (Uniform -1.0 1.0) in
let score = lam x. weight (sin (x + 0.3)) in
let scoreAll = lam items. iteri (lam i. lam x. score (x + int2float i)) items in
let chance = lam x. 0.5 + 0.3 * x in
"""


PARAMETERS_LINE = HEADER[: HEADER.index("let parameter")].count("\n") + 1


def program(snippets: Iterable[str]) -> str:
    """One model, in which each snippet has parameters of its own."""
    start = "let a = parameter () in let b = parameter () in let c = parameter () in"
    return HEADER + "".join(f"({start}\n{snippet});\n" for snippet in snippets) + "()"


LOOPS = {
    "weighing loop": "iter2 (lam x. lam y. observe y (Gaussian (a + b * x) (exp c))) xs ys",
    "carried": "score (foldl (lam s. lam x. sin (s * a + x) + b) c xs)",
    "carried and swapped": """
        match foldl (lam s. lam x. (s.1 * a + x, sin s.0)) (b, c) xs with (p, q) in
        score (p * q)""",
    "carried and replaced": "score (foldl (lam s. lam x. weight (s * x); a * x) b xs)",
    "carried unchanged": """
        score (foldl (lam s. lam x. (s.0, s.1 + s.0 * x)) (a, b) xs).1""",
    "no steps": "score (foldl (lam s. lam x. s * x + b) a (subsequence xs 0 (two - 2)))",
    "nested": """
        iter (lam row. score (foldl (lam s. lam x. s * a + x * b) c row)) rows""",
    "triangular": """
        score (foldl (lam s. lam i. foldl (lam t. lam x. sin (t + a * x)) s (subsequence xs 0 i))
          b (range 0 many 1))""",
    "gathered": """
        let effects = create (two + 1) (lam i. a * int2float i + b) in
        iter2 (lam g. lam y. observe y (Gaussian (get effects g) (exp c))) groups ys""",
    "gathered in a branch": """
        let effects = create many (lam i. a * int2float i + b) in
        iter (lam k. if k < 3 then score (get effects (k + 18)) else ()) counts""",
    "one item": """
        let effects = map (mulf a) xs in
        iter (lam k. if k > 100 then score (get effects 4000000) else score
          (get effects two)) counts""",
    "tallied": "iter (lam k. observe k (NegativeBinomial (2.0 + a) (chance b))) counts",
    "branches": """
        iter (lam x. score (if x > a + 0.123 then b * x else if x < -1.0 then
          1.0 else exp c)) xs""",
    "made in each step": """
        iter (lam row. scoreAll (map (lam x. x * a + b) row)) rows""",
    "deep tail recursion": """
        recursive let go = lam i. lam s. if i == 0 then s else go (i - 1) (0.5 * s + sin a) in
        score (go (50000 * two) b)""",
    "tail recursion to a limit": """
        recursive let go = lam s. lam t. if s > 30000.1 then t else go (s + 0.25) (0.5 * t + a) in
        score (go 0.0 b)""",
    "mutual recursion": """
        recursive let even = lam i. lam s. if i == 0 then s else odd (i - 1) (sin s + a)
        let odd = lam i. lam s. score s; if i == 0 then b else even (i - 1) (s * c) in
        score (even many a)""",
    "branching recursion": """
        recursive let go = lam i. lam s. if i < 2 then
          s * b else sin (go (i - 1) a * go (i - 2) s + c) in
        score (go (3 * two) c)""",
}

SEQUENCES = {
    "snoc": "scoreAll (foldl (lam s. lam x. snoc s (last s * a + x)) [b] xs)",
    "cons": "scoreAll (foldl (lam s. lam x. cons (head s * a + x) s) [b, 1.0] xs)",
    "concat": "scoreAll (concat (map (mulf a) xs) (concat ys [b, c]))",
    "slices": """
        let whole = map (lam x. x * a + b) xs in
        scoreAll (subsequence (tail whole) two many); scoreAll (splitAt whole many).1""",
    "set": "scoreAll (foldl (lam s. lam k. set s k (get s (k + 1) * a + b)) xs counts)",
    "reverse and sort": "scoreAll (reverse (sort (lam x. lam y. if x < y then -1 else 1) "
    "(create many (lam i. int2float (i * 5 % many) + 0.1 * a))))",
    "filter": "scoreAll (filter (lam x. x > 0.123) (map (addf a) xs))",
    "data or parameters": """
        iter (lam k. scoreAll (if k > 3 then xs else map (mulf a) ys)) counts""",
    "rows of data or parameters": """
        iter scoreAll (snoc rows (map (mulf a) xs))""",
    "records of data or parameters": """
        iter (lam p. score (p.x * p.y)) (cons {x = a, y = b} points)""",
    "constant or parameters": """
        scoreAll (if two > 1 then make 20 0.5 else create 20 (lam. a));
        scoreAll (if two > 2 then [] else create many (lam. b))""",
    "transposed": """
        let scaled = map (map (lam x. x * a + b)) rows in
        iter scoreAll (create (two + 1) (lam j. map (lam row. get row j) scaled))""",
    "state vector": """
        scoreAll (foldl (lam s. lam x. mapi (lam i. lam v. sin (v * a + get s (i / 2) + x)) s)
          (make many b) xs)""",
    "weights used often": """
        let weights = map (lam x. exp (a * x + b)) xs in
        iter2 (lam k. lam g. observe k (Categorical weights);
          observe g (Categorical (subsequence weights g many));
          observe k (Categorical (if g == 0 then weights else map (addf (2.0 + c)) weights)))
            counts groups""",
    "weights that grow": """
        let weights = foldl (lam s. lam x. snoc s (exp (a * x))) [2.0 + b] xs in
        iter (lam k. observe k (Categorical weights);
          observe k (Categorical (tail weights))) counts""",
    "weights of data or parameters": """
        observe two (Categorical sizes);
        let choices = [sizes, map (addf (2.0 + a)) sizes, make 40 1.0] in
        iter2 (lam k. lam g. observe k (Categorical (get choices g))) counts groups""",
    "one item in many places": """
        let shared = map (mulf a) xs in iter scoreAll (make many shared)""",
}

STRUCTURES = {
    "record": """
        let r = foldl (lam r. lam x. {r with p = r.p * r.q + x}) {p = a, q = b, k = 1} xs in
        score r.p""",
    "options": """
        iter (lam o. match o with Some x then score x else ())
          (map (lam x. if x > 0.0 then Some (a * x) else None ()) xs)""",
    "tree": """
        recursive let build = lam d. lam x.
          if d == 0 then Number x else Both (build (d - 1) (x * a), b, build (d - 1) (x + c)) in
        recursive let total = lam t.
          switch t case Number x then x case Both (l, w, r) then sin (total l) * w + total r end in
        score (total (build (2 * two) 0.7))""",
    "closures in a sequence": """
        let steps = map (lam x. if x > 0.0 then lam s. s * a + x else let k = b * x in lam s.
          sin (s + k)) xs in
        score (foldl (lam s. lam f. f s) c steps)""",
    "composed closures": """
        score (foldl (lam f. lam x. let k = a * x in lam s. sin (f s + k)) (mulf b) xs c)""",
    "closures in a variant": """
        iter (lam t. switch t case Later f then score (f c) case Number x then score x end)
          (map (lam x. if x > 0.0 then Later (lam s. s * a * x) else Number b) xs)""",
    "map": """
        let table = foldl2 (lam m. lam k. lam x.
          mapInsert k (a * x + b) m) (mapEmpty subi) counts xs in
        scoreAll (mapValues table)""",
    "ref": "let s = ref a in iter (lam x. modref s (sin (deref s * b + x))) xs; score (deref s)",
    "refs in a sequence": """
        let cells = create (two + 1) (lam. ref a) in
        iter2 (lam g. lam x. let cell = get cells g in score (deref cell);
          modref cell (deref cell * b + x))
          groups xs""",
    "refs that swap": """
        let cells = create many (lam i. ref (a * int2float i)) in
        iter (lam k. let old = deref (get cells k) in score (old * b);
          modref (get cells k) (deref (get cells (k + 1)));
          modref (get cells (k + 1)) old) counts""",
    "ref of a sequence": """
        let cells = create two (lam. ref [a]) in
        iter (lam x. let cell = get cells (if x > 0.0 then 0 else 1) in
          modref cell (snoc (deref cell) (last (deref cell) * b + x))) xs;
        iter (lam cell. scoreAll (deref cell)) cells""",
    "array": """
        let sums = arrMake (two + 1) a in
        iter2 (lam g. lam x. arrSetExn sums g (arrGetExn sums g * b + x)) groups xs;
        scoreAll (extArrToSeq sums)""",
    "tensor": """
        let t = tensorCreateDense [two, 3] (lam at. a * int2float (get at 1) + b) in
        iter (lam g. tensorSetExn t [1, g] (sin
          (tensorGetExn t [0, g] + tensorGetExn t [1, 0] * c))) groups;
        scoreAll (tensorToSeqExn (tensorSliceExn t [1]))""",
    "outer ref": """
        iter (lam x. modref outerCell (sin (deref outerCell * a + x))) xs;
        score (deref outerCell)""",
    "outer array": """
        iter (lam g. arrSetExn outerArray g (sin (arrGetExn outerArray g + a))) groups;
        score (arrGetExn outerArray 1)""",
    "outer aliases": """
        iter (lam g. modref (get outerAliases g) (sin (deref (head outerAliases) + a))) groups;
        score (deref outerAliased)""",
    "outer table": """
        iter (lam k. score (arrGetExn (if k > 2 then outerTable else arrMake 3 a) 1)) counts""",
}

CONSTRUCTS = {
    "cancel": "iter (lam x. cancel (observe x (Gaussian a (3.0 + b)))) xs",
    "logObserve": """
        score (foldl (lam s. lam x. s + 0.1 * logObserve (Gaussian a (2.0 + b)) x) 0.0 xs)""",
    "expectation": """
        score (expectation (Gamma (2.0 + a) (2.0 + b)) + expectation
          (Empirical [(a, b), (c, 1.0)]))""",
    "first-class distribution": """
        iter2 (lam y. lam d. observe y d) ys
          (map (lam x. if x > 0.0 then Gaussian a (2.0 + b) else StudentT (3.0 + c) a 1.0) xs)""",
    "weighed": """
        score (0.1 * weighed (lam. iter (lam x. observe x (Gaussian a (2.0 + b))) xs))""",
    "weighed twice over": """
        recursive let go = lam i. if i == 0 then
          score a else score (b * weighed (lam. go (i - 1))) in
        go two; iter (lam x. score (weighed (lam. score (c * x)))) xs""",
    "weighed constant": "score (a * weighed (lam. weight 0.5; weight (get xs 0)))",
    "printing": """
        score (foldl (lam s. lam x. (if x > 2.0 then print (float2string s) else ());
          s * a + x) b xs)""",
    "rounding": "score (a * int2float (floorfi (b + 2.5)) + absf (c + 0.4) + maxf a (b - 0.3))",
    "held labels": """
        iter (lam x. score (if assume (Bernoulli (chance a)) then b * x else c)) xs""",
    "held count": """
        repeat (lam. score (assume (Gaussian a (2.0 + b)))) (1 + assume (Poisson (3.0 + c)))""",
    "held recursion": """
        recursive let go = lam s.
          if assume (Bernoulli (chance a)) then
            s else go (s * b + assume (Exponential (2.0 + c))) in
        score (go a + go b + go c)""",
    "hierarchy": """
        let means = create (two + 1) (lam. assume (Gaussian a (exp b))) in
        iter2 (lam g. lam y. observe y (StudentT 4.0 (get means g) (exp c))) groups ys""",
    "path": """
        foldl (lam s. lam y. observe y (StudentT 4.0 s 1.0);
          assume (Gaussian (a * s) (exp b))) c ys""",
    "two draws in each step": """
        iter (lam row. let s = assume (Gaussian a 1.0) in
          iter (lam x. score (x * assume (Cauchy s (exp b)) / 100.0)) row) rows""",
    "folded": "score (absf (assume (Gaussian 0.0 (exp a))) + absf (assume (Laplace 0.0 2.0)))",
    "drift": "score (assumeDrift (Gaussian a (exp b)) (lam x. Gaussian x 1.0))",
}

MATHEMATICS = {
    "elementary": """
        scoreAll [exp a, log (2.0 + a), sqrt (2.0 + b), cos c, tan a, log1p (0.5 * b),
          expm1 c, erfc a,
          atan b, atan2 a (b - 2.0 + c), a / (2.0 + b)]""",
    "elementary in a loop": """
        iter (lam x. weight (log1p (exp (a * x)) - log (2.0 + b * sin x) + logGamma
          (4.0 + x + c))) xs""",
    "powers": """
        scoreAll [pow (2.0 + a) b, pow a 2.0, pow b 3.0, pow 2.0 c, pow (1.0 + a) (1.0 + b),
          pow c 1.0]""",
    "log gamma": "scoreAll (map logGamma [1.0 + a, 2.0 + b, 30.0 + c, 0.1 * a - 1.5])",
    "log sum": "score (logSumExp (map (lam x. a * x + b) xs) + logSumExp [a, b, c])",
    "weighted mean": """
        score (weightedMean [a * a, 1.0, 2.0 + b] [c, a, 3.0] + logWeightedMean [a, b] [c, 1.0])""",
    "incomplete gamma": """
        scoreAll [gammaCdf (2.0 + a) (2.0 + b) (2.0 + c), gammaCdf (2.0 + a) 1.0 (7.0 + c),
          gammaCdf (1.0 + 0.5 * a) 1.0 4.0, gammaPpf (2.0 + a) (2.0 + b) (chance c)]""",
    "discrete gamma": "scoreAll (discreteGamma (1.0 + 0.5 * a) 4)",
    "birth and death": """
        let process = {birth = 1.0 + 0.5 * a, death = 1.0 + 0.5 * b, sampled = chance c} in
        score (logSurvival process 2.0 + logOneDescendant process 1.0)""",
}

MATRICES = {
    "product": """
        let m = matrixCreate [two, 2] [a, b, c, 1.0] in
        scoreAll (_itemsOf (matrixMul m (matrixTranspose m)))""",
    "small exponential": """
        scoreAll (_itemsOf (matrixExponential (matrixCreate [2, 2] [a, 2.0 * b, c, -1.0])))""",
    "exponential at zero": """
        scoreAll (_itemsOf (matrixExponential (matrixCreate [2, 2] [a, b, c, a * b])))""",
    "exponential near a rate matrix": """
        scoreAll (_itemsOf (matrixExponential (matrixCreate [2, 2] [a - 2.0, 2.0 + b, 1.0 + c,
          -1.0])))""",
    "large exponential": """
        let size = two + 3 in
        let entries = create (size * size) (lam k. 0.3 * get xs k + a * get ys k * 0.2) in
        scoreAll (_itemsOf (matrixExponential (matrixCreate [size, size] entries)))""",
    "exponentials over time": """
        let at = matrixExponentials (matrixCreate [2, 2] [a - 2.0, 2.0 - a, 1.0, b - 1.0]) in
        iter (lam time. scoreAll (_itemsOf (at time))) [0.1, 2.0 + c]""",
    "exponentials of zero": """
        scoreAll (_itemsOf (matrixExponentials (matrixCreate [2, 2] [a, b, c, 0.0]) 0.7))""",
}

_TIGHT = "{odeDefaults with relative = 1e-10, absolute = 1e-10}"
_SWING = "(lam t. lam y. [get y 1, a * t - (2.0 + b) * sin (get y 0)])"
_STEADY = "(lam. lam y. [b - (3.0 + c) * head y]) (0.0, [b / (3.0 + c)])"
EQUATIONS = {
    "adaptive": f"iter scoreAll (odeSolve {_TIGHT} {_SWING} (0.0, [c, 1.0]) [0.3, 1.0, 2.5])",
    "adaptive, in time": f"""
        iter scoreAll (odeSolve {_TIGHT} {_SWING} (0.1 * c, [0.5, 1.0]) [1.0 + 0.3 * a,
          2.5 + b])""",
    "adaptive, in a steady state": f"iter scoreAll (odeSolve {_TIGHT} {_STEADY} [2.0])",
    "stiff": f"""
        let slopes = lam t. lam y. [(300.0 + a) * (get y 1 - get y 0), b * t - sin (get y 0)] in
        iter scoreAll (odeSolveStiff {_TIGHT} slopes (0.0, [c, 1.0]) [0.3, 1.0 + 0.3 * a])""",
    "stiff, in a steady state": f"iter scoreAll (odeSolveStiff {_TIGHT} {_STEADY} [2.0])",
    "fixed steps": f"""
        scoreAll (solveode (RK4 {{stepSize = 0.07, add = zipWith addf, smul = lam k. map (mulf k)}})
          {_SWING} (0.0, [c, 1.0]) 1.0).1""",
    "derivative": """
        scoreAll (diff (lam x. [sin (a * head x), head x * exp (head x)]) [b] [1.0 + c])""",
    "Brownian path": """
        let path = assume (Wiener ()) in
        iter (lam x. observe x (StudentT 4.0 (a + exp b * path (absf x)) (exp c)))
          (subsequence xs 0 many)""",
}

DELAYED = {
    "mean": """
        let m = assume (Gaussian a (exp b)) in iter (lam y. observe y (Gaussian m (exp c))) ys""",
    "state space": """
        foldl (lam s. lam y. observe y (Gaussian s (exp b));
          assume (Gaussian (a * s + 0.5) (exp c)))
          (assume (Gaussian 1.0 1.0)) ys""",
    "trend": """
        foldl (lam s. lam y. observe y (Gaussian s.0 (exp b));
          (assume (Gaussian (s.0 + a * s.1) (exp c)), assume (Gaussian s.1 0.3)))
          (assume (Gaussian 1.0 1.0), assume (Gaussian 0.5 1.0)) ys""",
    "groups": """
        let top = assume (Gaussian 1.0 2.0) in
        let means = create (two + 1) (lam. assume (Gaussian (a * top) (exp b))) in
        iter2 (lam g. lam y. observe y (Gaussian (get means g) (exp c))) groups ys""",
    "regression": """
        let slopes = create (two + 1) (lam. assume (Gaussian 0.5 (exp b))) in
        iter (lam row. observe 0.7 (Gaussian (foldl2 (lam s. lam w. lam x.
          s + w * (x * a + c)) 0.0 slopes row) 1.0))
          rows""",
    "slopes that cancel": """
        let u = assume (Gaussian 1.0 1.0) in let v = assume (Gaussian 0.5 2.0) in
        iter (lam y. observe y (Gaussian ((1.0 + a) * u + v - (1.0 + b) * u) 1.0);
          observe y (Gaussian (u + c * v) 2.0))
          (subsequence ys 0 two)""",
    "collinear": """
        let w = create two (lam. assume (Gaussian 1.0 1.0)) in
        let top = assume (Gaussian 1.0 1.0) in
        let u = assume (Gaussian ((1.0 + a) * top) 1.0) in
        iter (lam y. observe y (Gaussian (u - (1.0 + b) * top + c * get w 0 + get w 1) 1.0))
          (subsequence ys 0 two);
        observe 2.0 (Gaussian top 1.0)""",
    "precision": """
        let precision = assume (Gamma (2.0 + a) (exp b)) in
        let m = assume (Gaussian c (1.0 / sqrt precision)) in
        iter (lam y. observe y (Gaussian m (1.0 / sqrt precision))) ys""",
    "rate": """
        let rate = assume (Gamma (1.0 + 0.5 * a) (exp b)) in
        iter (lam k. observe k (Poisson (rate * exp c))) counts; observe 0.7 (Exponential rate)""",
    "rare events": """
        let rate = assume (Gamma (2.0 + a) (1e-8 * exp b)) in
        iter (lam k. observe k (Poisson rate)) groups""",
    "probability": """
        let p = assume (Beta (1.0 + 0.5 * a) (2.0 + b)) in
        iter (lam flag. observe flag (Bernoulli p)) flags; observe 3 (Binomial 9 p);
        observe 2 (NegativeBinomial (2.0 + c) p); observe 4 (Geometric p)""",
    "shares": """
        let p = assume (Dirichlet [1.0 + 0.5 * a, 2.0 + b, 2.0 + c]) in
        iter (lam g. observe g (Categorical p)) groups; observe [1, 0, 3] (Multinomial 4 p)""",
    "drawn after all": """
        let m = assume (Gaussian a (exp b)) in iter (lam y. observe y (Gaussian m (exp c))) ys;
        score m""",
    "joint": """
        let v = assume (MultivariateGaussian [a, 1.0] [[2.0, 0.5 * b], [0.5 * b, 1.0]]) in
        iter (lam y. observe y (Gaussian (get v 0 + c * get v 1) 1.0)) ys""",
}

_MOVES = "let moves = [[chance a, 1.0 - chance a], [0.3, 0.7]] in"
PRUNED = {
    "mixture": """
        iter (lam y. observe y (Gaussian (if assume (Bernoulli (chance a)) then
          b else 1.0) (exp c))) ys""",
    "mixture of equals": """
        iter (lam y. observe y (Gaussian
          (get [a, b, 0.0] (assume (Categorical [1.0, 2.0 + c, 1.0]))) 1.0)) ys""",
    "mixture that underflows": """
        iter (lam y. observe y (Gaussian (if assume (Bernoulli (chance a)) then
          b + 50.0 else c) 1.0)) ys""",
    "impossible components": """
        iter2 (lam k. lam y. let isOn = assume (Bernoulli (chance a)) in
          observe k (Poisson (if isOn then exp b else 0.0));
          observe k (NegativeBinomial (2.0 + c) (if isOn then 0.5 else 1.0));
          let law = if isOn then Gamma (2.0 + c) 1.0 else Uniform 0.0 1.0 in
          weight (logObserve law (0.1 + absf y))) groups ys""",
    "logistic label": """
        iter (lam x. score (if assume (Bernoulli (1.0 / (1.0 + exp (a * x)))) then
          b else c + 1.0)) xs""",
    "topics": """
        let topics = create 3 (lam. assume (Dirichlet (make 20 (2.0 + a)))) in
        iter (lam start.
          let shares = assume (Dirichlet [1.0 + 0.5 * b, 1.0, 2.0 + c]) in
          iter (lam word. observe word (Categorical (get topics (assume (Categorical shares)))))
            (subsequence counts start many)) [0, 9]""",
    "topics of unknown sizes": """
        let topics = create two (lam. assume (Dirichlet (make many 2.0))) in
        iter (lam g.
          let shares = assume (Dirichlet (make two (2.0 + a))) in
          iter (lam word. observe (word + g) (Categorical
            (get topics (assume (Categorical shares)))))
            counts) (subsequence groups 0 two)""",
    "unnormalised topics": """
        let topics = map (lam k. map (lam x. exp (k * x)) xs) [a, b, 1.0] in
        iter (lam word. observe word (Categorical
          (get topics (assume (Categorical [1.0, 2.0 + c, 0.0])))))
          counts""",
    "topics that underflow": """
        let topics = [[1e-200 * exp a, 1e150, 0.0], [1e-120 * exp b, 1.0, 1.0]] in
        iter (lam g. observe g (Categorical (get topics
          (assume (Categorical [1.0, 1e-220 * exp c])))))
          groups""",
    "count": "score (b * int2float (assume (Binomial 5 (chance a))))",
    "chain": f"""{_MOVES}
        foldl (lam s. lam y. observe y (Gaussian (get [b, 1.0] s) (exp c));
          assume (Categorical (get moves s)))
          (assume (UniformDiscrete 0 1)) ys""",
    "chain that underflows": """
        let moves = [[chance a, 1.0 - chance a], [0.0, 1.0]] in
        foldl (lam s. lam y. observe y (Gaussian (get [b, 45.0 + c] s) 1.0);
          assume (Categorical (get moves s)))
          (assume (UniformDiscrete 0 1)) [45.0, 0.0, 0.0, 0.5, 45.0, 44.0]""",
    "wide chain with ragged rows": """
        let moves = create 10 (lam i. create (1 + i) (lam j. exp (a * int2float (i * j % 3)))) in
        foldl (lam s. lam y. observe y (Gaussian (0.1 * b * int2float s) (exp c));
          assume (Categorical (get moves s))) (assume (Categorical (last moves))) ys""",
    "wide chain": """
        let moves = create many (lam i. create many (lam j. exp (a * int2float (i * j % 3)))) in
        foldl (lam s. lam y. observe y (Gaussian (0.1 * b * int2float s) (exp c));
          assume (Categorical (get moves s)))
          (assume (Categorical (head moves))) ys""",
    "network": f"""{_MOVES}
        let p = prune (Categorical [chance b, 0.5]) in
        let q = prune (Categorical (get moves (pruned p))) in
        let r = prune (Categorical (get moves (pruned p))) in
        score (c * int2float (pruned q + 2 * pruned r));
        score (a * int2float (pruned p - pruned r))""",
    "kept states": f"""{_MOVES}
        let states = foldl (lam ss. lam. snoc ss
          (prune (Categorical (get moves (pruned (last ss))))))
          [prune (Categorical [0.5, 0.5])] (tail ys) in
        iter2 (lam s. lam y. observe y (Gaussian (get [b, 1.0] (pruned s)) (exp c))) states ys""",
}

PLATES = {
    "plate": """
        let labels = map (lam. prune (Categorical [chance a, 0.5])) ys in
        iter2 (lam s. lam y. observe y (Gaussian (get [b, 1.0] (pruned s)) (exp c))) labels ys""",
    "plate with no evidence yet": """
        let labels = map (lam. prune (Categorical [0.3, 0.7])) groups in
        iter2 (lam s. lam g. weight (a * int2float (g * pruned s))) labels groups;
        iter (lam s. weight (b * int2float (pruned s))) labels""",
    "linked plates": f"""{_MOVES}
        let above = map (lam. prune (Categorical [chance b, 0.5])) groups in
        let below = map (lam s. prune (Categorical (get moves (pruned s)))) above in
        iter2 (lam s. lam g. observe g (Poisson (get [1.0, 2.0 + c] (pruned s)))) below groups;
        iter2 (lam s. lam g. observe g (Poisson (get [3.0, 1.0] (pruned s)))) above groups""",
    "three plates at once": """
        let plate = lam. map (lam. prune (Categorical [0.3, 0.7])) groups in
        match (plate (), plate (), plate ()) with (p, q, r) in
        repeati (lam i.
          match (pruned (get p i), pruned (get q i), pruned (get r i)) with (p, q, r) in
          weight (int2float (p * q) + a * int2float (p * q * r) + b * int2float (q * r) +
            c * int2float (p * r)))
          (length groups)""",
    "phylogeny": """
        let leaf = lam name. Leaf {name = name, age = 0.0} in
        let join = lam age. lam left. lam right. Node {age = age, children = [left, right]} in
        let model = gtr [chance b, 0.5, 0.3, 0.4] [1.0, 2.0 + c, 1.0, 1.0, 3.0, 1.0] in
        observeAlignment (withGammaRates (1.0 + 0.5 * c) two model) alignment
          (join (2.0 + b) (join (chance a) (leaf "p") (leaf "q"))
            (join 0.3 (leaf "r") (leaf "s")))""",
}

# A distribution and a value to observe, with moderate parameters and then with large ones.
FAMILIES: dict[str, list[tuple[str, str | None]]] = {
    "Bernoulli": [("(chance a)", "true"), ("(1.0 / (1.0 + exp a))", "false"),
                  ("(chance b * exp (a - 1.0))", "false"), ("(exp (a - 800.0))", "true")],
    "Binomial": [("7 (chance a)", "3"), ("7 (1.0 / (1.0 + exp a))", "0"),
                 ("1000000 (0.5 + 0.001 * a)", "500100"),
                 ("1000000 (1.0 / (1.0 + exp (0.001 * a)))", "500100")],
    "Categorical": [("[2.0 + a, 2.0 + b, 1.0]", "1"), ("(map (lam x. exp (a * x)) xs)", "7")],
    "Multinomial": [("5 [2.0 + a, 2.0 + b, 1.0]", "[2, 0, 3]"),
                    ("300000 [2.0 + 0.001 * a, 1.0 + 0.001 * b]", "[200100, 99900]")],
    "Poisson": [("(2.0 + a)", "3"), ("(2.0 + a)", "0"), ("((2.0 + b) * exp a)", "2"),
                ("(1e6 + 1e3 * a)", "1000500"), ("(exp (a - 800.0))", "1")],
    "Geometric": [("(chance a)", "3"), ("(1.0 / (1.0 + exp a))", "2")],
    "UniformDiscrete": [("0 (3 + floorfi (0.1 * a + 0.5))", "2")],
    "Uniform": [("(a - 3.0) (b + 3.0)", "c")],
    "Reciprocal": [("(2.0 + a) (9.0 + b)", "(5.0 + c)"), ("(20.0 + a) (30.0 + b)", "25.0")],
    "Gaussian": [("a (exp b)", "c")],
    "Exponential": [("(2.0 + a)", "(2.0 + b)"), ("(2.0 + a)", "0.0")],
    "Gamma": [("(1.0 + 0.5 * a) (exp b)", "(2.0 + c)"), ("(3.0 + a) 1.0", "0.5"),
              ("(1e6 + 1e3 * a) (1.0 + 0.001 * b)", "(1e6 + 1e3 * c)")],
    "Beta": [("(1.0 + 0.5 * a) (1.0 + 0.5 * b)", "(chance c)"),
             ("(1e6 + 1e3 * a) (1e6 + 1e3 * b)", "(0.5 + 0.001 * c)"),
             ("(1.0 + 0.5 * a) (1e6 + 1e3 * b)", "(1e-6 * exp c)")],
    "Chi2": [("2", "(2.0 + a)"), ("5", "(2.0 + a)")],
    "Dirichlet": [("[1.0 + 0.5 * a, 2.0 + b, 3.0]", "[0.5 * chance c, 0.5 - 0.5 * chance c, 0.5]"),
                  ("[1e6 + 1e3 * a, 1e6 + 1e3 * b]", "[0.5 + 0.001 * c, 0.5 - 0.001 * c]")],
    "TreeInferenceCategorical": [("[2.0 + a, 2.0 + b] [[0], [1, 2]]", "[1, 2]")],
    "Empirical": [("[(a, [1]), (b, [2]), (c, [3])]", None)],
    "NegativeBinomial": [("(1.0 + 0.5 * a) (chance b)", "3"), ("(2.0 + a) (chance b)", "50"),
                         ("(2.0 + a) (1.0 / (1.0 + exp b))", "0"),
                         ("(1e6 + 1e3 * a) (0.5 + 0.001 * b)", "1000500")],
    "BetaBinomial": [("7 (1.0 + 0.5 * a) (2.0 + b)", "3"), ("100 (1.0 + 0.5 * a) (2.0 + b)", "30"),
                     ("1000000 (1.0 + 0.5 * a) (2.0 + b)", "300000")],
    "Lomax": [("(3.0 + a) (2.0 + b)", "(2.0 + c)")],
    "StudentT": [("(4.0 + a) b (exp c)", "(a + b)"), ("(1e6 * exp a) b 1.0", "c")],
    "InverseGamma": [("(1.0 + 0.5 * a) (exp b)", "(2.0 + c)"),
                     ("(1e6 + 1e3 * a) (1e6 + 1e3 * b)", "(1.0 + 0.001 * c)")],
    "LogNormal": [("a (exp b)", "(2.0 + c)")],
    "Laplace": [("a (exp b)", "(3.0 + c)")],
    "Cauchy": [("a (exp b)", "c")],
    "MultivariateGaussian": [("[a, 0.5] [[2.0 + b, 0.5 * c], [0.5 * c, 1.0]]", "[b, c]")],
}  # fmt: skip

_AS_FLOAT = {
    "Bernoulli": "(if x then 1.0 else 0.0)",
    **dict.fromkeys(("Multinomial", "TreeInferenceCategorical", "Empirical"), "int2float (head x)"),
    **dict.fromkeys(("Dirichlet", "MultivariateGaussian"), "head x * last x"),
    **dict.fromkeys(("Binomial", "Categorical", "Poisson", "Geometric"), "int2float x"),
    **dict.fromkeys(("UniformDiscrete", "NegativeBinomial", "BetaBinomial"), "int2float x"),
}
OBSERVED = {
    f"observed {name}": "; ".join(f"observe {value} ({name} {given})" for given, value in cases)
    for name, cases in FAMILIES.items()
    if cases[0][1]
}
DRAWN = {
    f"drawn {name}": f"let x = assume ({name} {cases[0][0]}) in "
    f"score (c * atan ({_AS_FLOAT.get(name, 'x')}))"
    for name, cases in FAMILIES.items()
}

_PLAIN = {"delay": "none", "prune": "off"}
# The snippets of each topic, and the options under which they are compiled.
TOPICS = {
    "loops": (LOOPS, _PLAIN),
    "sequences": (SEQUENCES, _PLAIN),
    "structures": (STRUCTURES, _PLAIN),
    "constructs": (CONSTRUCTS, _PLAIN),
    "mathematics": (MATHEMATICS, _PLAIN),
    "matrices": (MATRICES, _PLAIN),
    "equations": (EQUATIONS, _PLAIN),
    "observed": (OBSERVED, _PLAIN),
    "drawn": (DRAWN, _PLAIN),
    "static delay": (DELAYED, {"delay": "static"}),
    "dynamic delay": (DELAYED, {"delay": "dynamic"}),
    "pruned": (PRUNED, {"delay": "none"}),
    "plates": (PLATES, {"delay": "none"}),
}
