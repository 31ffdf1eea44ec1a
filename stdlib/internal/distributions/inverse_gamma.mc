-- The scale divided by Gamma shape 1.
include "./gamma.mc"

let inverseGammaFamily = {
  check = lam shape. lam scale.
    requireOf [(0, shape), (1, scale)] (isPositive shape && isPositive scale)
      "InverseGamma: the shape and scale must be positive and finite",
  sample = lam shape. lam scale. atMost largestFloat (scale / standardGamma shape),
  logDensity = lam shape. lam scale. lam x.
    if x <= 0.0 || x == inf then impossible
    else standardGammaLogDensity shape scale x + log scale - 2.0 * log x,
  mean = lam shape. lam scale. if shape > 1.0 then scale / (shape - 1.0) else inf,
  fromChoices = lam choose. lam shape. lam scale.
    positive (negf (chooseLogOfGamma choose shape (negf (log scale))))
}

let family = inverseGammaFamily
