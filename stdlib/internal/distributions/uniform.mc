-- With equal bounds it is a point mass.
include "../choices.mc"

let uniformFamily = {
  check = lam low. lam high.
    requireOf [(anyParameter, high - low)] (high - low >= 0.0 && high - low < inf)
      "Uniform: the bounds must be finite, and the lower must not exceed the upper",
  sample = lam low. lam high. low + unitUniform () * (high - low),
  logDensity = lam low : Float. lam high. lam x.
    if x < low || x > high then impossible
    else if isNaN x then x
    else if low == high then 0.0
    else negf (log (high - low)),
  mean = lam low. lam high. low + 0.5 * (high - low),
  fromChoices = lam choose. lam low. lam high.
    atMost high (low + chooseFraction choose * (high - low))
}

let family = uniformFamily
