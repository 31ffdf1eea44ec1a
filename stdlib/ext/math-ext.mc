-- Transcendental functions beyond the intrinsics.
include "../float.mc"
include "../internal/special.mc"

let pi = halfTurn
let atan2 = atan2f
let atan = lam x. atan2f x 1.0
-- The logarithm of the Gamma function's absolute value.
let logGamma = lam x. if x < 0.0 then lgamma x else logGammaOf x

-- The logarithm of n choose k.
let logCombination = lam n. lam k.
  if k < 0 || k > n then impossible else
  let fewer = int2float (if k < n - k then k else n - k) in
  logRising (int2float n - fewer + 1.0) fewer - logGammaOf (fewer + 1.0)

let externalSqrt = sqrt
let externalExp = exp
let externalLog = log
let externalPow = pow
let externalSin = sin
let externalCos = cos

utest 4.0 * atan 1.0 with pi using eqfApprox 1e-15
utest atan2 1.0 -1.0 with 0.75 * pi using eqfApprox 1e-15
utest logGamma 0.5 with log (sqrt pi) using eqfApprox 1e-15
utest logCombination 5 2 with log 10.0 using eqfApprox 1e-14
utest logCombination 1000000000000 1 with log 1e12 using eqfApprox 1e-13
utest logCombination 2 3 with negf inf
