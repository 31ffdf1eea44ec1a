-- Uniform on the logarithmic scale.
include "../choices.mc"

let logRatio = lam low. lam high.
  if high < 2.0 * low then log1p ((high - low) / low) else log high - log low

let reciprocalQuantile = lam low. lam high. lam fraction.
  atLeast low (atMost high (exp (log low + fraction * logRatio low high)))

let reciprocalFamily = {
  check = lam low. lam high.
    requireOf [(0, low), (1, high)] (low > 0.0 && low < high && high < inf)
      "Reciprocal: the bounds must be positive and finite, and the lower below the upper",
  sample = lam low. lam high. reciprocalQuantile low high (unitUniform ()),
  logDensity = lam low. lam high. lam x.
    if x < low || x > high then impossible else negf (log x + log (logRatio low high)),
  mean = lam low. lam high. (high - low) / logRatio low high,
  fromChoices = lam choose. lam low. lam high. reciprocalQuantile low high (chooseFraction choose)
}

let family = reciprocalFamily
