-- Numbers: everything of the files below, and factorials.
include "./ext/math-ext.mc"
include "./bool.mc"
include "./float.mc"
include "./int.mc"

let logFactorial = lam n. if n <= 0 then 0.0 else logGamma (int2float n + 1.0)
let fact = lam n. foldl muli 1 (create (maxi n 0) succ)

-- n choose k. Dividing before multiplying keeps every step as small as the result.
let binomial = lam n. lam k.
  recursive let choose = lam done. lam ways.
    if done >= mini k (n - k) then ways else
    let next = done + 1 in
    choose next (divi ways next * (n - done) + divi (modi ways next * (n - done)) next)
  in if k < 0 || k > n then 0 else choose 0 1

utest map logFactorial [-1, 0, 1] with [0.0, 0.0, 0.0]
utest logFactorial 5 with log 120.0 using eqfApprox 1e-14
utest map fact [0, 1, 5] with [1, 1, 120]
utest map (binomial 4) [-1, 0, 1, 2, 4, 5] with [0, 1, 4, 6, 1, 0]
utest binomial 64 32 with 1832624140942590534
