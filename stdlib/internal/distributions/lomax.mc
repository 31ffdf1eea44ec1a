-- An Exponential whose rate is drawn from Gamma shape (1 / scale).
include "../choices.mc"

let lomaxFamily = {
  check = lam shape. lam scale.
    requireOf [(0, shape), (1, scale)] (isPositive shape && isPositive scale)
      "Lomax: the shape and scale must be positive and finite",
  sample = lam shape. lam scale.
    atMost largestFloat (scale * expm1 (standardExponential () / shape)),
  logDensity = lam shape. lam scale. lam x.
    if isConstant x && x == 0.0 then log (shape / scale)
    else if x < 0.0 then impossible
    else log shape - log scale - (shape + 1.0) * log1p (x / scale),
  mean = lam shape. lam scale. if shape > 1.0 then scale / (shape - 1.0) else inf,
  fromChoices = lam choose. lam shape. lam scale.
    positive (log scale + chooseLogitOfBeta choose 1.0 shape)
}

let family = lomaxFamily
