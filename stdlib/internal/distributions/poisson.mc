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

let drawPoisson = lam mean.
  if mean < inversionLimit
  then invertUnbounded mean (lam. exp (negf mean)) (lam k. (mean, k + 1.0))
  else toCount (outlined poissonByRejection (atMost 1e19 mean))

let poissonLogDensity = lam mean. lam k.
  if k == 0 then negf mean
  else if k < 0 then impossible
  -- A mean that has overflowed, as `exp` of a vague draw can, makes every count impossible.
  else if isModest (int2float k)
  then int2float k * atMost (log largestFloat) (log mean) - mean - logFactorialOf k
  else logPoissonTerm (int2float k) (atMost largestFloat mean)

let poissonFamily = {
  check = lam mean. require (mean >= 0.0) "Poisson: the mean must be at least 0",
  sample = drawPoisson,
  logDensity = poissonLogDensity,
  mean = lam mean : Float. mean,
  fromChoices = lam choose. lam mean.
    choose.count (lam. drawPoisson mean) (poissonLogDensity mean)
}

let family = poissonFamily
