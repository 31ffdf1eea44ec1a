-- Failures before the first success.
include "../counts.mc"

let drawGeometric = lam p. toCount (standardExponential () / negf (log1p (negf p)))

let geometricLogDensity = lam p. lam k.
  if k == 0 then log p else if k < 0 then impossible else log p + int2float k * log1p (negf p)

let geometricFamily = {
  check = lam p.
    require (p > 0.0 && p <= 1.0) "Geometric: the probability must be above 0 and at most 1",
  sample = drawGeometric,
  logDensity = geometricLogDensity,
  mean = lam p. (1.0 - p) / p,
  fromChoices = lam choose. lam p.
    choose.count (lam. drawGeometric p) (geometricLogDensity p)
}

let family = geometricFamily
