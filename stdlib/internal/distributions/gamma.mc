include "../choices.mc"

-- At `above / below`, which may underflow where its logarithm does not.
let standardGammaLogDensity = lam shape. lam above. lam below.
  let y = above / below in
  if y == inf then impossible
  else if isModest shape
  then (if happensToEqual shape 1.0 then 0.0 else (shape - 1.0) * (log above - log below)) - y - logGammaOf shape
  else logPoissonTerm (shape - 1.0) y

let gammaFamily = {
  check = lam shape. lam scale.
    requireOf [(0, shape), (1, scale)] (isPositive shape && isPositive scale)
      "Gamma: the shape and scale must be positive and finite",
  sample = lam shape. lam scale. atLeast smallestNormal (standardGamma shape * scale),
  logDensity = lam shape. lam scale. lam x.
    if x < 0.0 then impossible else standardGammaLogDensity shape x scale - log scale,
  mean = lam shape. lam scale. mulf shape scale,
  fromChoices = lam choose. lam shape. lam scale.
    positive (chooseLogOfGamma choose shape (log scale))
}

let family = gammaFamily
