include "../links.mc"
include "../counts.mc"

-- x^n for n < 64, by squaring.
let smallPower = lam x : Float. lam n.
  (loop 6 (1.0, x) (lam state : (Float, Float). lam bit.
    (if andi n (slli 1 bit) == 0 then state.0 else state.0 * state.1, state.1 * state.1))).0

let binomialByRejection = lam given : (Float, Float).
  match given with (n, p) in
  let spread = sqrt (n * p * (1.0 - p)) in
  let b = 1.15 + 2.53 * spread in
  let mode = floorf ((n + 1.0) * p) in
  let logMass = lam k.
    if n < plainRejectionLimit
    then k * log (p / (1.0 - p)) - logGammaOf (k + 1.0) - logGammaOf (n - k + 1.0)
    else logPoissonTerm k (n * p) + logPoissonTerm (n - k) (n * (1.0 - p)) in
  transformedRejection
    {a = 0.0248 * b + 0.01 * p - 0.0873, b = b, centre = n * p + 0.5, squeeze = 0.92 - 4.2 / b,
     last = n}
    (lam k. logMass k - logMass mode - log ((2.83 + 5.1 / b) * spread))

let drawBinomial = lam n. lam p.
  let trials = int2float n in
  let flipped = p > 0.5 in
  let rare = if flipped then 1.0 - p else p in
  let count =
    if trials * rare < inversionLimit then
      let none = if n < 64 then smallPower (1.0 - rare) n else exp (trials * log1p (negf rare)) in
      let odds = rare / (1.0 - rare) in
      invert (unitUniform ()) none trials (lam k. ((trials - k) * odds, k + 1.0))
    else floorfi (outlined binomialByRejection (trials, rare)) in
  if flipped then n - count else count

let binomialLogDensity = lam n. lam p. lam k.
  let successes = int2float k in
  let failures = int2float (n - k) in
  if k < 0 || k > n then impossible
  else if isModest (int2float n)
  then logChooseOf n k + timesLog successes p + timesLog failures (1.0 - p)
  else logBinomialTerm successes failures p (1.0 - p)

let binomialComplaint =
  "Binomial: the number of trials must be at least 0 and the probability between 0 and 1"

let binomialFamily = {
  check = lam n. lam p.
    requireOf [(1, p)] (n >= 0 && isProbability p) binomialComplaint,
  sample = drawBinomial,
  logDensity = binomialLogDensity,
  mean = lam n. lam p. int2float n * p,
  fromChoices = lam choose. lam n. lam p.
    choose.count (lam. drawBinomial n p) (binomialLogDensity n p),
  linkedMass = lam n. lam chance. lam k.
    require (n >= 0) binomialComplaint;
    checkChance binomialComplaint 1 chance;
    let successes = int2float k in
    let failures = int2float (n - k) in
    massOfLog (
      if k < 0 || k > n then impossible
      else if isModest (int2float n) then logChooseOf n k + logChancePowers successes failures chance
      else logBinomialTermOfLogs successes failures chance)
}

let family = binomialFamily
