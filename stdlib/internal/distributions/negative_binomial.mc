-- Failures before n successes, where n need not be whole.
include "../links.mc"
include "./poisson.mc"

-- A Float, as only the caller has a line at which a count can be too large.
let poissonOfGamma = lam given : (Float, Float).
  match given with (shape, scale) in
  if shape == 0.0 then 0.0 else drawPoissonAs int2float (lam k. k) (standardGamma shape * scale)

let drawNegativeBinomial = lam n. lam p.
  let q = 1.0 - p in
  let mean = n * q / p in
  if mean < inversionLimit && p > 0.05
  then invertUnbounded mean (lam. exp (n * log p)) (lam k. ((n + k) * q / (k + 1.0), 1.0))
  else toCount (outlined poissonOfGamma (n, q / p))

-- Of k failures among n successes, of which one comes last.
let logOrderings = lam n. lam k.
  (if k <= 32 && !(isDifferentiated n) then log (rising n k) else positiveLgamma (n + int2float k) - positiveLgamma n) -
  logFactorialOf k

let negativeBinomialLogDensity = lam n. lam p. lam k.
  let failures = int2float k in
  if k == 0 then n * log p
  else if k < 0 then impossible
  else if isModest (n + failures) then logOrderings n k + n * log p + failures * log (1.0 - p)
  else log (n / (n + failures)) + logBinomialTerm n failures p (1.0 - p)

let negativeBinomialComplaint =
  "NegativeBinomial: n must be finite and at least 0, and p above 0 and at most 1"

let negativeBinomialFamily = {
  check = lam n. lam p.
    requireOf [(0, n), (1, p)] (n >= 0.0 && n < inf && p > 0.0 && p <= 1.0) negativeBinomialComplaint,
  sample = drawNegativeBinomial,
  logDensity = negativeBinomialLogDensity,
  mean = lam n. lam p. n * (1.0 - p) / p,
  fromChoices = lam choose. lam n. lam p.
    choose.count (lam. drawNegativeBinomial n p) (negativeBinomialLogDensity n p),
  linkedMass = lam n. lam chance. lam k.
    requireOf [(0, n)] (n >= 0.0 && n < inf) negativeBinomialComplaint;
    checkChance negativeBinomialComplaint 1 chance;
    let failures = int2float k in
    massOfLog (
      if k < 0 then impossible
      else if k == 0 then logChancePowers n 0.0 chance
      else if isModest (n + failures) then logOrderings n k + logChancePowers n failures chance
      else log (n / (n + failures)) + logBinomialTermOfLogs n failures chance)
}

let family = negativeBinomialFamily
