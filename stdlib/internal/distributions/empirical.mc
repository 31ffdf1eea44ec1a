-- Values with log-weights: [(logWeight, value)].
include "../random.mc"

let heaviest : all a. [(Float, a)] -> Float = lam samples.
  foldl (lam top. lam sample : (Float, a). maxf top sample.0) impossible samples

let relativeWeights : all a. [(Float, a)] -> [Float] = lam samples.
  let top = heaviest samples in map (lam sample : (Float, a). exp (sample.0 - top)) samples

let drawEmpirical : all a. [(Float, a)] -> a = lam samples.
  -- These sums depend on no draw, so particles can share them.
  let below =
    foldl (lam sums. lam w. snoc sums (itemAt sums (length sums - 1) + w))
      [0.0] (relativeWeights samples) in
  let u = unitUniform () * itemAt below (length samples) in
  recursive let search = lam low. lam high.
    let middle = srli (low + high) 1 in
    if middle == low then low
    else if itemAt below middle <= u then search middle high
    else search low middle
  in (itemAt samples (search 0 (length samples))).1

let empiricalFamily = {
  check = lam samples.
    require (absf (heaviest samples) < inf)
      "Empirical: at least one log-weight must be finite, and none NaN or plus infinity",
  sample = drawEmpirical,
  logDensity = lam. lam. addf 0.0 (error "an empirical distribution has no density"),
  mean = lam samples : [(Float, Float)].
    let weights = relativeWeights samples in
    sumOver (length samples) (lam i.
      let w = itemAt weights i in if w > 0.0 then w * (itemAt samples i).1 else 0.0) / sumOf weights
}

let family = empiricalFamily
