include "../weights.mc"

let categoricalFamily = {
  check = lam weights.
    let total = totalWeight weights in
    requireOf [(0, total)] (total > 0.0)
      "Categorical: the weights must be finite, none negative and at least one positive",
  sample = drawIndex,
  logDensity = indexLogDensity,
  mean = lam weights.
    sumOver (length weights) (lam i. int2float i * itemAt weights i) / totalWeight weights,
  fromChoices = lam choose. lam weights. chooseIndex choose weights
}

let family = categoricalFamily
