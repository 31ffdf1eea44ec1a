"""Models of three parameters, `a`, `b` and `c`, with loops over data of any length."""

from collections.abc import Iterable

import numpy as np

HEADER = """include "seq.mc"
include "internal/machine.mc"
external xs : [Float]
external ys : [Float]
external counts : [Int]
external large : [Int]
external huge : [Int]
external groups : [Int]
external flags : [Bool]
external rows : [[Float]]
external lags : [Float]
mexpr
let parameter = lam. assume (Uniform -1.0 1.0) in
let steps = lam start. lam step. foldli step start xs in
let count = lam i. lam logMean. observe (get counts i) (Poisson (exp logMean)) in
let dot = foldl2 (lam s. lam u. lam v. s + u * v) 0.0 in
"""


def data(length: int) -> dict[str, object]:
    random = np.random.default_rng(length)
    counts, places = random.poisson(2, length), np.arange(length)
    return {
        "xs": random.uniform(-1, 1, length).tolist(),
        "ys": random.uniform(0.1, 0.9, length).tolist(),
        "counts": counts.tolist(),
        "large": (counts * 700).tolist(),
        # One count needs the formula for huge ones: the last of a chunk, or the first of another.
        "huge": np.where(places == (127 if length == 128 else 128), 100_001, counts).tolist(),
        "groups": random.integers(0, 3, length).tolist(),
        "flags": (random.random(length) < 0.4).tolist(),
        "rows": [random.uniform(-1, 1, size).tolist() for size in random.integers(0, 5, length)],
        "lags": [0.5, 0.3, 0.2],
    }


def program(snippets: Iterable[str]) -> str:
    """One model, in which each snippet has a line and parameters of its own."""
    start = "let a = parameter () in let b = parameter () in let c = parameter () in"
    return HEADER + "".join(f"({start} {' '.join(s.split())});\n" for s in snippets) + "()"


CARRIED = {
    "recurrence": "steps c (lam s. lam i. lam x. count i s; 0.5 * a * s + b * x); ()",
    "costly input": "weight (steps c (lam s. lam i. lam x. 0.5 * a * s + exp (b * x)))",
    "costly at both ends": """
        weight (steps c (lam s. lam i. lam x.
          let next = 0.3 * a * s + 0.3 * exp (b * x) in count i next; next))""",
    "swapped": """
        let last = steps (a, b, c) (lam s. lam i. lam x. count i (s.0 * x + s.2); (s.1, s.0, s.2))
        in weight (last.0 * last.2)""",
    "lagged": "steps (a, b) (lam s. lam i. lam x. count i (s.0 * s.1); (exp (c * x), s.0)); ()",
    "Int and Bool": """
        steps (0, true, a) (lam s. lam i. lam x.
          count s.0 (if s.1 then s.2 else b * x);
          (if x > 0.0 then i else s.0, !s.1, 0.5 * s.2 + c * x)); ()""",
    "only an Int": """
        steps 0 (lam n. lam i. lam x. count i (a + b * x / int2float (n + 1)); n + get groups i);
        ()""",
    "sum": "weight (-0.01 * steps 0.0 (lam s. lam i. lam x. s + exp (a * x + b)))",
    "renewal": """
        steps (make (length lags) (exp a)) (lam recent. lam i. lam x.
          let mean = 0.2 * exp (b * x) * dot lags recent + 1.0 in
          observe (get counts i) (NegativeBinomial (2.0 + c) ((2.0 + c) / (2.0 + c + mean)));
          cons mean (init recent)); ()""",
    "growing sequence": """
        let path = steps [a] (lam path. lam i. lam x.
          count i (last path); snoc path (0.5 * last path + exp (b * x) * c)) in
        weight (get path (length xs / 2))""",
    "sequence under a branch": """
        steps [a, b] (lam s. lam i. lam x.
          count i (get s (get groups i % length s));
          if get flags i then cons (c * x) s else s); ()""",
    "closure": """
        steps (lam t. a * t) (lam f. lam i. lam x.
          count i (f x); let k = exp (b * x) in lam t. k * t * c); ()""",
    "scan": """
        let out = mapAccumL (lam s. lam x. let t = 0.5 * s + a * x in (t, exp t)) b xs in
        iteri (lam i. lam m. count i (c * m)) out.1""",
}

NESTED = {
    "ragged rows": """
        let w = map (lam lag. a * lag + b) lags in
        iteri (lam i. lam row. count i (dot w row + c)) rows""",
    "three weights": "iteri (lam i. lam row. count i (dot [a, b, c] row)) rows",
    "recurrence in each row": """
        iteri (lam i. lam row.
          count i (foldl (lam s. lam x. count i s; 0.5 * s + a * x) b row)) rows""",
    "recurrence in a recurrence": """
        weight (foldl (lam t. lam lag.
          steps t (lam s. lam i. lam x. count i (s * lag); 0.5 * s + a * x)) b lags)""",
    "recurrence in a function": """
        recursive let from = lam n. lam t. if n == 0 then t else
          0.5 * from (n - 1) (steps t (lam s. lam i. lam x. count i s; 0.5 * s + a * x)) in
        weight (from (length lags) b)""",
    "short against a vast bound": """
        weight (foldl (lam t. lam row.
          loop (mini (length row) 1000000000000) t (lam s. lam j. sin (s * a))) b rows)""",
    "inner loop under a branch": """
        iteri (lam i. lam row.
          count i (dot [a, b, c] row);
          if get flags i then iter (lam x. observe x (Gaussian a (exp b))) row else ()) rows""",
    "weighed": """
        weight (0.5 * weighed (lam. steps a (lam s. lam i. lam x. count i s; 0.5 * s + b * x); ()))
        """,
    "groups": """
        let effects = map (lam lag. assume (Gaussian a (exp b))) lags in
        steps c (lam s. lam i. lam x. count i (get effects (get groups i) + s); 0.5 * s + a * x);
        ()""",
    "vector made in the step": """
        iteri (lam i. lam row.
          let w = map (lam lag. a * lag + b * get xs i) lags in
          count i (get w (get groups i) + dot w row)) rows""",
    "vector made under a branch": """
        iteri (lam i. lam x.
          let w = if get flags i then map (lam lag. a * lag + b * x) lags else lags in
          count i (get w (get groups i))) xs""",
    "vector read under a branch": """
        iteri (lam i. lam x.
          let w = map (lam lag. a * lag + b * x) lags in
          count i (if get flags i then dot w lags else c)) xs""",
}

CELLS = {
    "ref": """
        let r = ref a in
        iteri (lam i. lam x. count i (deref r); modref r (0.5 * deref r + b * x)) xs""",
    "ref written under a branch": """
        let r = ref [a] in
        iteri (lam i. lam x.
          count i (head (deref r)); if get flags i then modref r [exp (b * x)] else ()) xs""",
    "refs written under a branch": """
        let cells = map (lam lag. ref (a * lag)) lags in
        iteri (lam i. lam x.
          let r = get cells (get groups i) in
          count i (deref r); if get flags i then modref (head cells) (b * x) else ()) xs""",
    "refs read under a branch": """
        let cells = map (lam lag. ref (a * lag)) lags in
        iteri (lam i. lam x.
          count i (if get flags i then deref (get cells (get groups i)) else c);
          modref (get cells (i % 3)) (b * x)) xs""",
}

DRAWS = {
    "map of draws": """
        let zs = mapi (lam i. lam x. let z = assume (Gaussian (a * x) (exp b)) in count i z; z) xs
        in iter (lam z. observe z (Gaussian c 2.0)) zs""",
    "create of draws": """
        let zs = create (length xs) (lam i. let z = assume (Gamma (3.0 + a) 1.0) in
          observe (get counts i) (Poisson z); if get flags i then z else b) in
        iteri (lam i. lam g. count i (0.1 * get zs (g * i / 2))) groups""",
    "drawn weights": """
        let ps = mapi (lam i. lam x. count i (a * x); exp (b * x)) xs in
        iteri (lam i. lam. observe (i / 2) (Categorical ps)) xs""",
    "random walk": """
        steps a (lam s. lam i. lam x.
          let z = assume (Gaussian (0.5 * s) (0.3 * exp b)) in count i z; z); ()""",
    "draws under branches": """
        steps a (lam s. lam i. lam x.
          let u = if get flags i then assume (Gaussian b 0.5) else x in
          let z = assume (Gaussian (0.5 * s) 0.3) in
          let v = if x > 0.0 then assume (Gaussian c 0.2) else x in
          count i (z + u * v); z); ()""",
    "discrete draws": """
        steps a (lam s. lam i. lam x.
          let n = assume (Poisson (exp s)) in
          let m = if get flags i then assume (Binomial 3 (0.5 + 0.3 * b)) else 1 in
          count i (0.1 * int2float (n + m) * c); 0.5 * s + b * x); ()""",
    "bounded draws": """
        iteri (lam i. lam x.
          let z = assume (Gaussian (8.0 + a) 1.0) in
          (if z < 1.0 then weight (negf inf) else ()); count i (0.1 * z)) xs""",
}


def _observed(what: str, law: str) -> str:
    return f"""steps a (lam s. lam i. lam x. let m = exp s in let p = m / (1.0 + m) in
        observe (get {what} i) ({law}); 0.5 * s + b * x); ()"""


OBSERVED = {
    f"{law.split()[0]} of {what}": _observed(what, law)
    for law in (
        "Poisson m",
        "NegativeBinomial (2.0 + c) p",
        "Binomial (get huge i + get large i) p",
    )
    for what in ("counts", "large", "huge")
} | {
    law.split()[0]: _observed("ys", law)
    for law in ("Gamma m (2.0 + c)", "Beta m (2.0 + c)", "StudentT (3.0 + c) s m")
}

BRANCHES = {
    "missing data": """
        steps a (lam s. lam i. lam x. (if get flags i then count i s else ()); 0.5 * s + b * x);
        ()""",
    "read that a branch guards": """
        iteri (lam i. lam row. count i (match row with [u, v] ++ _ then a * u + v else b)) rows""",
    "infinite slope on the other side": """
        iteri (lam i. lam x. count i (if x > 0.0 then log (x * exp a) else sqrt (b - x + 1.0))) xs
        """,
    "guards": """
        steps a (lam s. lam i. lam x.
          (if s > 100.0 then error "too large" else ());
          (if get groups i > 2 then error "no such group" else ());
          (if length xs == 0 then error "no data" else ());
          count i (s + head xs * get lags (get groups i)); 0.5 * s + b * x); ()""",
    "rare sine": """
        iteri (lam i. lam x. count i (if get huge i > 1000 then sin (a * x) else b * x)) xs""",
    "letters": """
        steps a (lam s. lam i. lam x.
          let letter = if s > 0.0 then 'u' else 'd' in
          count i (if eqc letter (get "udu" (get groups i)) then s else c);
          if eqc letter 'u' then b * x else 0.5 * s + x); ()""",
    "rounding": """
        steps a (lam s. lam i. lam x.
          count i (s * get lags (floorfi (exp x))); 0.5 * s + b * x); ()""",
}

SUMMED_OUT = {
    "hidden states": """
        steps 0 (lam z. lam i. lam x.
          let z = assume (Categorical (if z == 0 then [0.6 + 0.2 * a, 0.4 - 0.2 * a] else lags)) in
          count i (if z == 0 then b else c); z); ()""",
    "mixture": """
        iteri (lam i. lam x.
          let z = assume (Bernoulli (0.5 + 0.3 * a)) in count i (if z then b * x else c)) xs""",
    "state space": """
        steps (assume (Gaussian 0.0 1.0)) (lam s. lam i. lam x.
          let z = assume (Gaussian (a * s) (exp b)) in observe x (Gaussian z (exp c)); z); ()""",
}

SNIPPETS = CARRIED | NESTED | CELLS | DRAWS | OBSERVED | BRANCHES | SUMMED_OUT
