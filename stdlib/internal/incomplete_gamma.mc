-- The distribution function of Gamma shape 1 and its inverse, both in terms of t = log x.
include "./special.mc"

-- The logarithms of the mass below x, of the mass above it, and of x times the density.
let gammaTails = lam shape. lam t. outlined (lam given : (Float, Float).
  match given with (shape, t) in
  let x = exp t in
  let slope =
    if isModest shape then shape * t - x - lgamma shape else logPoissonTerm shape x + log shape in
  let complement = lam logMass. log (negf (expm1 (atMost 0.0 logMass))) in
  if x < shape + 1.0 then
    recursive let series = lam sum. lam term. lam k.
      if term > 1e-17 * sum then series (sum + term) (term * x / k) (k + 1.0) else sum
    in
    let below = slope + log (series 0.0 (1.0 / shape) (shape + 1.0)) in
    {below = below, above = complement below, slope = slope}
  else
    -- Legendre's continued fraction, evaluated forwards by Lentz's method. At a whole shape it
    -- ends early but its derivative does not, so `bound` follows the changes as if it went on.
    recursive let fraction = lam value. lam c. lam d. lam k. lam bound.
      let numerator = k * (shape - k) in
      let denominator = x - shape + 2.0 * k + 1.0 in
      let c = denominator + numerator / c in
      let d = 1.0 / (denominator + numerator * d) in
      let change = bound * k * atLeast 1.0 (absf (shape - k)) * absf d in
      if change > 1e-15 * value then fraction (value * c * d) c d (k + 1.0) (change * absf d)
      else value * c * d
    in
    let first = x - shape + 1.0 in
    let above = slope - log (fraction first first 0.0 1.0 1.0) in
    {below = complement above, above = above, slope = slope}) (shape, t)

-- The logarithm of the quantile, for 0 < p < 1. The logarithm of either tail is concave in t, so
-- Newton's method converges.
let logGammaQuantile = lam shape. lam p.
  recursive let refine = lam t. lam stepsLeft.
    let tails = gammaTails shape t in
    let step =
      if p <= 0.5 then (log p - tails.below) * exp (tails.below - tails.slope)
      else (tails.above - log (1.0 - p)) * exp (tails.above - tails.slope) in
    if stepsLeft > 0 && absf step > 1e-13 * (1.0 + absf t) then refine (t + step) (stepsLeft - 1)
    else t + step
  in refine (log (shape + 1.0)) 200
