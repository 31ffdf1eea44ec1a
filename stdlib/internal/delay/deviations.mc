-- Arithmetic on standard deviations. Gaussian variables carry those and not variances, since a
-- vague prior on a scale gives values whose squares overflow or vanish.
include "../distributions/gaussian.mc"

let checkPrior = lam mean. lam sd.
  gaussianFamily.check mean sd;
  requireOf [(0, absf mean + 1.0), (1, sd)] (absf mean < inf && sd < inf)
    "Gaussian: the mean and standard deviation must be finite"

let extremeHypotenuse = lam sides : (Float, Float).
  match sides with (a, b) in
  let scale = if absf a < 1.0 && absf b < 1.0 then 1e200 else 1e-200 in
  if b == inf then inf else sqrt ((scale * a) * (scale * a) + (scale * b) * (scale * b)) / scale

-- The standard deviation of a sum of two independent terms.
let hypotenuse = lam a. lam b.
  let square = a * a + b * b in
  if and (square > 1e-280) (square < 1e280) then sqrt square else outlined extremeHypotenuse (a, b)

-- The Kalman update of a parent by its child. A child is `slope` times its parent, plus noise;
-- `total` is its own standard deviation. Given the child, the parent's mean is `kept` times what it
-- was plus `gain` times the child. Nothing is found by subtraction, which would lose the precision.
let learning = lam slope : Float. lam parentSd. lam noiseSd.
  let total = hypotenuse (slope * parentSd) noiseSd in
  let unexplained = noiseSd / total in
  let share = parentSd / total in
  {total = total, kept = unexplained * unexplained, gain = slope * share * share,
   sd = unexplained * parentSd}

-- 0, for a slope that has cancelled here but need not do so nearby. It keeps the derivative.
let vanished = lam slope : Float. if hasNoDerivative slope then 0.0 else slope - heldConstant slope

-- Adds two slopes. Those that cancel must leave 0: beside still smaller noise, a rounding error
-- would pass for information.
let slopeSum = lam a. lam b.
  let sum = a + b in if absf sum < 1e-13 * absf a then vanished sum else sum

-- Multiplies or divides a constant by a factor. Even an infinite one leaves 0 as it is.
let scaledBy = lam operation. lam constant. lam c : Float.
  if happensToEqual constant 0.0 then 0.0 else operation constant c

-- The predictive distribution. After a factor that is infinite or NaN, an observation gets the
-- weight that it would plainly.
let predictive = lam mean. lam sd.
  if sd < inf then Gaussian mean sd else Gaussian (if sd == inf then 0.0 else nan) inf

let aroundAbsolute = lam act. lam mean. lam sd. act.from (predictive mean sd)

-- Draws a Gaussian value whose standard deviation may have shrunk to zero.
let drawAround = lam mean. lam sd. assume (Gaussian mean (atLeast smallestNormal sd))
