-- `diff` against derivatives worked out by hand. `n` is 3, which the compiler does not know.
include "common.mc"
include "matrix.mc"

type Term
con Number : Float -> Term
con Named : String -> Term
con Product : (Term, Term) -> Term

let n = string2int (readFile "three.txt")
let near = eqfApprox 1e-11
let allNear = eqSeq near
let d = lam f : Float -> Float. lam x. diff f x 1.0

-- Primitives

utest diff (lam x. mulf x x) 3.0 1.0 with 6.0
utest diff (lam x. x - 2.0 / x) 2.0 -4.0 with -6.0
utest [d sin 0.3, d cos 0.3, d exp 0.3, d log 0.3, d sqrt 0.3, d negf 0.3, d atan 2.0]
with [cos 0.3, negf (sin 0.3), exp 0.3, 1.0 / 0.3, 0.5 / sqrt 0.3, -1.0, 0.2] using allNear
utest map (d (lam x. absf (3.0 * x))) [-1.0, 0.0, 1.0] with [-3.0, 3.0, 3.0]
utest map (d (lam x. pow x 3.0)) [-2.0, 0.0] with [12.0, 0.0]
utest d (lam x. pow x x) 2.0 with 4.0 * (log 2.0 + 1.0) using near
utest map (lam y. isNaN (d (pow 0.0) y)) [-1.0, 0.0, 2.0] with [true, true, false]
utest d (pow 0.0) 2.0 with 0.0
utest d (lam x. x * int2float (floorfi x)) 2.5 with 2.0
utest d (lam x. if x < 1.0 then x * x else 5.0 * x) (int2float n) with 5.0
utest d (lam. 7.0) 1.0 with 0.0

utest map (smoothdivf 6.0) [-2.0, 0.0, 0.5, 0.75, 1.0, 3.0] with [0.0, 0.0, 0.0, 4.0, 6.0, 2.0]
utest map (d (smoothdivf 6.0)) [0.0, 0.5, 0.75, 2.0] with [0.0, 0.0, 64.0 - 16.0 / 3.0, -1.5]
using allNear

-- Shapes of arguments and results

utest diff (lam p : (Float, Float). (p.0 * p.1, 1.0, ())) (2.0, 3.0) (1.0, 10.0) with (23.0, 0.0, ())
utest diff (map (lam x. x * x)) (create n int2float) (make 4 2.0) with [0.0, 4.0, 8.0]
utest diff (lam r. {total = r.scale * foldl addf 0.0 (join r.rows), same = r.rows})
  {scale = 2.0, rows = make n [1.0, 2.0]} {scale = 1.0, rows = make n [0.0, 1.0]}
with {total = 15.0, same = make 3 [0.0, 1.0]}
utest diff (lam xs : [Float]. xs) [] [] with []

-- Nesting

utest d (lam x. x * d (lam y. x * y) 2.0) 1.0 with 2.0
utest d (lam x. x * d (lam y. x + y) 1.0) 1.0 with 1.0
utest d (lam x. diff (lam y. y * y) x x) 3.0 with 12.0
utest d (d (d (lam x. pow x 4.0))) 2.0 with 48.0
utest d (d (lam x. exp (x * x))) 0.0 with 2.0
utest d (lam x. d (lam y. sqrt (1.0 + x * y)) 0.0) 0.0 with 0.5
utest d (d (lam x. foldl mulf 1.0 (make n x))) 2.0 with 12.0

recursive let nth = lam order. lam f. if order == 0 then f else nth (order - 1) (d f) end
utest map (lam order. nth order (lam x. pow x 5.0) 1.0) (range 0 (n + 2) 1)
with [1.0, 5.0, 20.0, 60.0, 120.0]

-- Recursion, closures and data

recursive
  let power = lam x : Float. lam k. if k == 0 then 1.0 else x * power x (k - 1)
  let ping = lam k. lam x : Float. if k == 0 then x else pong (k - 1) (x + 1.0)
  let pong = lam k. lam x : Float. if k == 0 then 2.0 * x else ping (k - 1) x
  let value = lam term. switch term
    case Number x then x
    case Named _ then 10.0
    case Product (a, b) then value a * value b
    end
  let newton = lam x. lam k. if k == 0 then x else
    let f = lam x. x * x - 2.0 in newton (x - f x / d f x) (k - 1)
end

utest d (lam x. power x n + power 2.0 n) 2.0 with 12.0
utest d (ping (n * 1000001)) 0.0 with 2.0
utest newton 1.0 (2 * n) with sqrt 2.0 using near
utest d (lam x. newton x (n - 2)) 2.0 with 0.25 using near

let given = foldl (lam term. lam x. Product (term, Number x)) (Named "ten") (make n 2.0)
utest d (lam x. value (Product (Number x, Product (given, Number x)))) 1.5 with 240.0
utest d (lam x. (foldl (lam f. lam. lam y. x * f y) (addf 1.0) (make n ())) x) 2.0 with 44.0
utest d (lam x. foldl (lam sum. lam f. sum + f x) 0.0 (make n (mulf x) ++ [sin])) 0.0 with 1.0

let data = create n (lam i. int2float (i + 1))
utest d (lam x. foldl mulf 1.0 (if x > 0.0 then cons x (snoc data x) else data)) 2.0 with 24.0
utest d (lam x. get (reverse (subsequence (data ++ [x * x, x]) 1 n)) 0) 2.0 with 4.0
utest diff (sort cmpf) (reverse data) data with [3.0, 2.0, 1.0]
utest d (lam x. mapFindExn 2 (mapFromSeq subi (create n (lam i. (i, power x i))))) 5.0 with 10.0
utest d (lam x. (foldl (lam r. lam y. {r with sum = r.sum + x * y, count = r.count + 1})
  {sum = x, count = 0, other = 1.0} data).sum) 1.0 with 7.0
utest d (lam x. optionGetOr 0.0 (find (ltf 2.5) (map (mulf x) data))) 1.5 with 2.0

-- The sum of the weights is remembered, here by the first call.
utest
  let weights = make (10 * n) 1.0 in
  d (lam x. let all_ = cons x weights in categoricalLogPmf all_ 0 + categoricalLogPmf all_ 0) 2.0
with 2.0 * (0.5 - 1.0 / 32.0) using near

-- Refs and tensors

utest d (lam x. let r = ref x in iter (lam y. modref r (deref r * x + y)) data; deref r) 1.0 with 8.0

-- What an earlier `diff` left in a ref is a constant to the next.
let kept = ref 1.0
utest map (d (lam x. modref kept (deref kept * x); deref kept)) data with [1.0, 1.0, 2.0]
utest deref kept with 6.0

let aliases = make n (ref 0.0)
utest d (lam x. modref (head aliases) (x * x); deref (last aliases)) 4.0 with 8.0
utest d (lam x. let r = ref 0.0 in d (lam y. modref r (x * y); y) 5.0 * deref r) 1.0 with 5.0

let tensor = tensorCreateDense [n] (lam. 2.0)
utest d (lam x. tensorSetExn tensor [1] (x * x); tensorFold mulf 1.0 tensor) 3.0 with 24.0

utest d (lam t. tensorGetExn (matrixExponential (matrixCreate [2, 2] [0.0, t, negf t, 0.0])) [0, 1])
  (int2float n)
with cos 3.0 using near

-- Draws that carry no derivative

utest
  let z = ref 0.0 in
  let slope = d (lam x. modref z (assume (Gaussian 0.0 1.0)); x * deref z) 1.0 in
  slope - deref z
with 0.0
utest d (lam x. let sds = [1.0, x] in assume (Gaussian 0.0 (get sds (n - 3))); x) 1.0 with 1.0
utest d (lam x. gaussianLogPdf x 2.0 1.0) 0.0 with 0.25 using near

-- Names and types

let marked : FloatA -> ModA (ModR FloatPC) = lam x : FloatS. x
utest marked 1.0 + (let diff = 2.0 in diff) + (lam solveode. solveode) 3.0 with 6.0
