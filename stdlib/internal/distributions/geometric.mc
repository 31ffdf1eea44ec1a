-- Failures before the first success.
include "../counts.mc"

let geometricFamily = {
  check = lam p.
    require (p > 0.0 && p <= 1.0) "Geometric: the probability must be above 0 and at most 1",
  sample = lam p. toCount (standardExponential () / negf (log1p (negf p))),
  logDensity = lam p. lam k.
    if k == 0 then log p else if k < 0 then impossible else log p + int2float k * log1p (negf p),
  mean = lam p. (1.0 - p) / p
}

let family = geometricFamily
