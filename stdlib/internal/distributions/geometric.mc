-- Failures before the first success.
include "../links.mc"
include "../counts.mc"

let drawGeometric = lam p. toCount (standardExponential () / negf (log1p (negf p)))

let geometricLogDensity = lam p. lam k.
  if k == 0 then log p else if k < 0 then impossible else log p + int2float k * log1p (negf p)

let geometricComplaint = "Geometric: the probability must be above 0 and at most 1"

let geometricFamily = {
  check = lam p.
    requireOf [(0, p)] (p > 0.0 && p <= 1.0) geometricComplaint,
  sample = drawGeometric,
  logDensity = geometricLogDensity,
  mean = lam p. (1.0 - p) / p,
  fromChoices = lam choose. lam p.
    choose.count (lam. drawGeometric p) (geometricLogDensity p),
  linkedMass = lam chance. lam k.
    checkChance geometricComplaint 0 chance;
    massOfLog (if k < 0 then impossible else logChancePowers 1.0 (int2float k) chance)
}

let family = geometricFamily
