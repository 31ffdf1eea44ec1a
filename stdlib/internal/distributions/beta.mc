include "../choices.mc"

let betaByLogarithms = lam shapes : (Float, Float).
  let logOdds = logStandardGamma shapes.0 - logStandardGamma shapes.1 in
  atLeast smallestNormal (logistic logOdds)

-- Strictly between 0 and 1, where the density is finite.
let drawBeta = lam a. lam b.
  let x = standardGamma a in
  let total = x + standardGamma b in
  atMost 0.9999999999999999
    (if a + b >= 2.0 || total > safeGammaTotal then x / total else outlined betaByLogarithms (a, b))

-- log (p^a q^b / B(a, b)), where q is 1 - p.
let logBetaKernel = lam a. lam b. lam p. lam q. logBinomialTerm a b p q + log (a * (b / (a + b)))

let largeBetaLogDensity = lam given : (Float, Float, Float).
  match given with (a, b, x) in
  if x == 0.0 then timesLog (a - 1.0) 0.0 + log b
  else if x == 1.0 then timesLog (b - 1.0) 0.0 + log a
  else logBetaKernel a b x (1.0 - x) - log (x * (1.0 - x))

let betaFamily = {
  check = lam a. lam b.
    requireOf [(0, a), (1, b)] (a > 0.0 && b > 0.0 && a + b < inf)
      "Beta: both shapes must be positive and finite",
  sample = drawBeta,
  logDensity = lam a. lam b. lam x.
    if x < 0.0 || x > 1.0 then impossible
    else if isModest (a + b) then
      timesLog (a - 1.0) x + timesLog (b - 1.0) (1.0 - x) +
      (logGammaOf (a + b) - logGammaOf a - logGammaOf b)
    else outlined largeBetaLogDensity (a, b, x),
  mean = lam a : Float. lam b. a / (a + b),
  fromChoices = lam choose. lam a. lam b.
    atLeast smallestNormal (atMost 0.9999999999999999 (logistic (chooseLogitOfBeta choose a b)))
}

let family = betaFamily
