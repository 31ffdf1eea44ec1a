include "../weights.mc"

let categoricalFamily = {
  check = lam weights.
    require (totalWeight weights > 0.0)
      "Categorical: the weights must be finite, none negative and at least one positive",
  sample = drawIndex,
  logDensity = lam weights. lam k.
    if k < 0 || k >= length weights then impossible
    else log (itemAt weights k / totalWeight weights),
  mean = lam weights.
    sumOver (length weights) (lam i. int2float i * itemAt weights i) / totalWeight weights
}

let family = categoricalFamily
