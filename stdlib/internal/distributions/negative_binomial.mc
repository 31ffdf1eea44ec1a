-- Failures before n successes, where n need not be whole.
include "./poisson.mc"

let poissonOfGamma = lam given : (Float, Float).
  match given with (shape, scale) in
  if shape == 0.0 then 0 else drawPoisson (standardGamma shape * scale)

let drawNegativeBinomial = lam n. lam p.
  let q = 1.0 - p in
  let mean = n * q / p in
  if mean < inversionLimit && p > 0.05
  then invertUnbounded mean (lam. exp (n * log p)) (lam k. ((n + k) * q / (k + 1.0), 1.0))
  else outlined poissonOfGamma (n, q / p)

let negativeBinomialLogDensity = lam n. lam p. lam k.
  let failures = int2float k in
  if k == 0 then n * log p
  else if k < 0 then impossible
  else if isModest (n + failures) then
    (if k <= 32 then log (rising n k) else positiveLgamma (n + failures) - positiveLgamma n) -
    logFactorialOf k + n * log p + failures * log (1.0 - p)
  else log (n / (n + failures)) + logBinomialTerm n failures p (1.0 - p)

let negativeBinomialFamily = {
  check = lam n. lam p.
    require (n >= 0.0 && n < inf && p > 0.0 && p <= 1.0)
      "NegativeBinomial: n must be finite and at least 0, and p above 0 and at most 1",
  sample = drawNegativeBinomial,
  logDensity = negativeBinomialLogDensity,
  mean = lam n. lam p. n * (1.0 - p) / p,
  fromChoices = lam choose. lam n. lam p.
    choose.count (lam. drawNegativeBinomial n p) (negativeBinomialLogDensity n p)
}

let family = negativeBinomialFamily
