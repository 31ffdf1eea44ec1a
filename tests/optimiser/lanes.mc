-- Each field is a function of the draws `x` and `k`, computed in a way that needs masks.
include "common.mc"
external scale : [Float]
type Shape
con Point : () -> Shape
con Circle : Float -> Shape
con Grid : {rows : Int, cell : Float} -> Shape
mexpr
let x = assume (Gaussian 0.0 30.0) in
let k = assume (UniformDiscrete 0 9) in
resample;
recursive let collatz = lam n. lam steps.
  if n == 1 then steps
  else if modi n 2 == 0 then collatz (n / 2) (steps + 1)
  else collatz (3 * n + 1) (steps + 2)
in
recursive let fibonacci = lam n. if n < 2 then n else fibonacci (n - 1) + fibonacci (n - 2) in
let shape = if k < 3 then Point () else if k < 6 then Circle x else Grid {rows = k, cell = x} in
let counts = tensorCreateDense [10] (lam. 0) in
repeati (lam i. tensorSetExn counts [modi (i * k) 10] (tensorGetExn counts [modi (i * k) 10] + 1)) 20;
let scaled = map (mulf x) scale in
let shifted = map (addf x) scale in
{x = x, k = k,
 exponential = exp (x * 10.0), logarithm = log (absf x * pow 10.0 (int2float (k * -35))),
 whole = floorfi (x * pow 100.0 (int2float (k - 1))), back = int2float (k * 1000000000000000001),
 quotient = if k == 0 then -1 else 100 / k,
 steps = collatz (k + 1) 0, fibonacci = fibonacci k,
 area = switch shape
   case Point _ then 0.0
   case Circle r then r * r
   case Grid g then int2float g.rows * g.cell
   end,
 zeros = tensorGetExn counts [0],
 picked = get (if x > 0.0 then scaled else shifted) k,
 partial = foldl addf 0.0 (subsequence scaled 0 k),
 ramp = create k (lam i. x + int2float i)}
