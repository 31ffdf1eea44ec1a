include "../links.mc"
include "../counts.mc"

let poissonByRejection = lam mean.
  let b = 0.931 + 2.53 * sqrt mean in
  let logMass = lam k.
    if mean < plainRejectionLimit then k * log mean - mean - logGammaOf (k + 1.0)
    else logPoissonTerm k mean in
  transformedRejection
    {a = 0.02483 * b - 0.059, b = b, centre = mean + 0.43, squeeze = 0.9277 - 3.6224 / (b - 2.0),
     last = inf}
    (lam k. logMass k - log (1.1239 + 1.1328 / (b - 3.4)))

let drawPoissonAs = lam ofInt. lam ofFloat. lam mean.
  if mean < inversionLimit
  then ofInt (invertUnbounded mean (lam. exp (negf mean)) (lam k. (mean, k + 1.0)))
  else ofFloat (outlined poissonByRejection (atMost 1e19 mean))

let drawPoisson = lam mean. drawPoissonAs (lam k. k) toCount mean

let poissonLogDensityGiven = lam mean. lam logMean. lam k.
  if k == 0 then negf mean
  else if k < 0 then impossible
  -- A mean that has overflowed, as `exp` of a vague draw can, makes every count impossible.
  else if isModest (int2float k)
  then int2float k * atMost (log largestFloat) logMean - mean - logFactorialOf k
  else
    let bounded = atLeast smallestNormal (atMost largestFloat mean) in
    logPoissonTerm (int2float k) bounded +
    (if mean < smallestNormal then int2float k * (logMean - log smallestNormal) else 0.0)

let poissonLogDensity = lam mean. lam k.
  if k == 0 then negf mean else poissonLogDensityGiven mean (log mean) k

let checkPoisson = lam mean. requireOf [(0, mean)] (mean >= 0.0) "Poisson: the mean must be at least 0"

let poissonFamily = {
  check = checkPoisson,
  sample = drawPoisson,
  logDensity = poissonLogDensity,
  mean = lam mean : Float. mean,
  fromChoices = lam choose. lam mean.
    choose.count (lam. drawPoisson mean) (poissonLogDensity mean),
  linkedMass = lam mean : Rate. lam k.
    checkPoisson mean.value;
    massOfLog (poissonLogDensityGiven mean.value mean.log k)
}

let family = poissonFamily
