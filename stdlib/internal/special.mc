-- Special functions behind the densities.
--
-- For large parameters a density is a small difference of huge logarithms. The saddle-point forms
-- here (Loader, "Fast and accurate computation of binomial probabilities", 2000) avoid that.
include "./machine.mc"
include "../float.mc"

let halfTurn = 3.141592653589793
let logSqrtTwoPi = 0.9189385332046728
let impossible = negf inf
let smallestNormal = 2.2250738585072014e-308
let largestFloat = 1.7976931348623157e308

let isPositive = lam x. x > 0.0 && x < inf
let isProbability = lam p. p >= 0.0 && p <= 1.0
let require = lam holds. lam message. if holds then () else error message

-- For a check of a family's parameters. `suspects` are the Floats that it tests, each after the
-- number of its parameter. If overflow has spoilt one, the run gets weight zero and no error.
let requireOf = lam suspects : [(Int, Float)]. lam holds. lam message.
  if holds then () else
  loop (length suspects) () (lam. lam i. match itemAt suspects i with (number, x) in suspect number x);
  error message

let anyParameter = abi "operand.any"

let atLeast = lam bound : Float. lam x. if x < bound then bound else x
let atMost = lam bound : Float. lam x. if x > bound then bound else x
let sumOf = lam xs. foldl addAnyOrder 0.0 xs
let sumOver = lam count. lam term. loop count 0.0 (lam sum. lam i. addAnyOrder sum (term i))
-- The sum from each place to the end, and then 0. The last positive item is exactly its own sum.
let sumsOnward = lam xs. foldr (lam x. lam sums. cons (addf x (head sums)) sums) [0.0] xs
let largestOf = lam xs. foldl maxf impossible xs
let normalised = lam xs. let total = sumOf xs in map (lam x. x / total) xs

-- Whether it has a derivative. A formula that vectorises over data is then better than a short one.
let isDifferentiated = lam x : Float. !(happensToEqual x x)

-- k log x, which is 0 when k is.
let timesLog = lam k. lam x. if happensToEqual k 0.0 || (k == 0.0 && x == 0.0) then 0.0 else k * log x

let logistic = lam u. 1.0 / (1.0 + exp (negf u))

-- log (p^a (1 - p)^b), where p is `logistic u`.
let logLogisticPowers = lam a : Float. lam b. lam u.
  (if u < 0.0 then a * u else negf b * u) - (a + b) * log1p (exp (if u < 0.0 then u else negf u))

-- Below this, plain formulas lose less than 1e-9, and unlike the saddle-point forms run in lanes.
let isModest = lam x. x < 1e5

let tableSize = 1024
let tabulated = lam n. itemAt (once (lam. create tableSize (lam i. lgamma (int2float i + 1.0)))) n

-- log n! for n >= 0.
let logFactorialOf = lam n.
  if isConstant n then lgamma (int2float n + 1.0)
  else if n < tableSize then tabulated n
  else
    -- Stirling's series is exact to rounding here.
    let x = int2float n + 1.0 in
    let inverse = 1.0 / x in
    (x - 0.5) * log x - x + (logSqrtTwoPi + inverse * (1.0 / 12.0 - inverse * inverse / 360.0))

let logChooseOf = lam n. lam k.
  if n < tableSize then tabulated n - tabulated k - tabulated (n - k)
  else positiveLgamma (int2float n + 1.0) - logFactorialOf k - logFactorialOf (n - k)

-- `lgamma` of a positive number, which is quick at small whole ones.
let logGammaOf = lam x.
  if isConstant x then lgamma x
  else if x >= 1.0 && x < int2float tableSize && happensToEqual x (floorf x) then tabulated (floorfi x - 1)
  else positiveLgamma x

-- x (x + 1) ... (x + n - 1) for n >= 0. Taking four factors at a time keeps lanes in step.
let rising = lam x : Float. lam n.
  let odd = andi n 3 in
  let factor = lam i. if i < odd then x + int2float i else 1.0 in
  let start = x + int2float odd in
  loop (srli n 2) (factor 0 * factor 1 * factor 2) (lam product. lam i.
    let first = start + int2float (4 * i) in
    let outer = first * (first + 3.0) in
    product * (outer * (outer + 2.0)))

-- What Stirling's formula leaves out of log x!, for x > 0.
let stirlingError = lam x. outlined (lam x.
  if x < 16.0 then lgamma (x + 1.0) - (x + 0.5) * log x + x - logSqrtTwoPi else
  let y = 1.0 / (x * x) in
  (1.0 / 12.0 - y * (1.0 / 360.0 - y * (1.0 / 1260.0 - y * (1.0 / 1680.0 - y / 1188.0)))) / x) x

-- x log (x / mean) + mean - x, for x > 0.
let deviance = lam x : Float. lam mean : Float.
  let v = (x - mean) / (x + mean) in
  if absf v < 0.1 then
    recursive let series = lam sum. lam power. lam order.
      if order > 19.0 then sum else series (sum + power / order) (power * v * v) (order + 2.0)
    in (x - mean) * v + 2.0 * x * series 0.0 (v * v * v) 3.0
  else x * (log x - log mean) + mean - x

-- log (mean^k e^-mean / k!) for any real k >= 0.
let logPoissonTerm = lam k. lam mean. outlined (lam given : (Float, Float).
  match given with (k, mean) in
  if k == 0.0 then negf mean
  else negf (stirlingError k + deviance k mean + 0.5 * log k + logSqrtTwoPi)) (k, mean)

-- log ((a + b)! / (a! b!) p^a q^b) for any real a, b >= 0, where q is 1 - p.
let logBinomialTerm = lam a : Float. lam b. lam p. lam q.
  let n = a + b in
  logPoissonTerm a (n * p) + logPoissonTerm b (n * q) - logPoissonTerm n n

-- log Gamma (x + d) - log Gamma x, for x > 0 and d >= 0.
let logRising = lam x. lam d.
  if isModest x then logGammaOf (x + d) - logGammaOf x
  else (x - 0.5) * log1p (d / x) + d * (log (x + d) - 1.0) + stirlingError (x + d) - stirlingError x

-- |x| / scale. The reciprocal can leave a loop that does not change the scale, but that of a
-- subnormal one overflows, so both are enlarged first. `atMost` keeps the factors from regrouping.
let scaledSize = lam x. lam scale.
  let isTiny = scale < smallestNormal in
  let size = if isTiny then atMost largestFloat (absf x * 1e20) else absf x in
  size * (1.0 / (if isTiny then scale * 1e20 else scale))

-- log (1 + (x / scale)^2), also where the square or the ratio overflows.
let logOnePlusSquare = lam x. lam scale.
  let z = absf x * (1.0 / scale) in
  if z <= 1e150 then log1p (z * z) else
  let larger = atLeast scale (absf x) in
  let ratio = atMost scale (absf x) / larger in
  2.0 * (log larger - log scale) + log1p (ratio * ratio)
