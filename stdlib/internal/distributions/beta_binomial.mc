-- Successes in n trials that share one probability drawn from Beta a b.
include "./beta.mc"
include "./binomial.mc"

-- Whether the products of `sequenceProbability` stay within the range of a Float.
let isSmallUrn = lam n. lam a. lam b. n <= 64 && a + b < 1e4 && a > 1e-9 && b > 1e-9

-- The probability of one given sequence of n trials with k successes.
let sequenceProbability = lam n. lam a. lam b. lam k.
  rising a k * rising b (n - k) / rising (a + b) n

let binomialOfBeta = lam given : (Int, Float, Float).
  match given with (n, a, b) in drawBinomial n (drawBeta a b)

let largeUrnLogDensity = lam given : (Float, Float, Float, Float).
  match given with (a, b, successes, failures) in
  let n = successes + failures in
  if isModest n || a < 1e-9 || b < 1e-9 then
    logRising (failures + 1.0) successes - logGammaOf (successes + 1.0) +
    logRising a successes + logRising b failures - logRising (a + b) n
  else
  -- Bayes' rule holds at any probability; at the posterior mean no term is large.
  let a2 = a + successes in
  let b2 = b + failures in
  let p = a2 / (a2 + b2) in
  let q = b2 / (a2 + b2) in
  logBinomialTerm successes failures p q + logBetaKernel a b p q - logBetaKernel a2 b2 p q

let drawBetaBinomial = lam n. lam a. lam b.
  let trials = int2float n in
  let flipped = gtf a b in
  let rare = if flipped then b else a in
  let common = if flipped then a else b in
  let count =
    if isSmallUrn n a b then
      -- Starting this low leaves room for the product of the denominators.
      let none = 1e-200 * sequenceProbability n rare common 0 in
      invert (1e-200 * unitUniform ()) none trials (lam k.
        ((trials - k) * (rare + k), (k + 1.0) * (common + (trials - k - 1.0))))
    else outlined binomialOfBeta (n, rare, common) in
  if flipped then n - count else count

let betaBinomialLogDensity = lam n. lam a. lam b. lam k.
  if k < 0 || k > n then impossible
  else if isSmallUrn n a b
  then logChooseOf n k + log (sequenceProbability n a b k)
  else outlined largeUrnLogDensity (a, b, int2float k, int2float (n - k))

let betaBinomialFamily = {
  check = lam n. lam a. lam b.
    requireOf [(1, a), (2, b)] (n >= 0 && a > 0.0 && b > 0.0 && a + b < inf)
      "BetaBinomial: the number of trials must be at least 0 and both shapes positive and finite",
  sample = drawBetaBinomial,
  logDensity = betaBinomialLogDensity,
  mean = lam n. lam a. lam b. int2float n * a / (a + b),
  fromChoices = lam choose. lam n. lam a. lam b.
    choose.count (lam. drawBetaBinomial n a b) (betaBinomialLogDensity n a b)
}

let family = betaBinomialFamily
