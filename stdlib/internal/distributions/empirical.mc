-- Values with log-weights: [(logWeight, value)]. The compiler adds three parameters: the running
-- sums of the weights, so that a draw is a search, and the log Z and acceptance rate of `infer`.
include "../choices.mc"

external makeEmpirical : all a. [(Float, a)] -> [Float] -> Float -> Float -> Dist a

-- Any other distribution has no samples.
external empiricalParts :
  all a. Dist a -> {isEmpirical : Bool, samples : [(Float, a)], logZ : Float, acceptance : Float}

let heaviest : all a. [(Float, a)] -> Float = lam samples.
  foldl (lam top. lam sample : (Float, a). maxf top sample.0) impossible samples

let relativeWeights : all a. [(Float, a)] -> [Float] = lam samples.
  let top = heaviest samples in map (lam sample : (Float, a). exp (sample.0 - top)) samples

let logTotalWeight = lam samples.
  let top = heaviest samples in
  if top == impossible then top else top + log (sumOf (relativeWeights samples))

let normalisedSamples : all a. [(Float, a)] -> [(Float, a)] = lam samples.
  let total = logTotalWeight samples in
  map (lam sample : (Float, a). (if total == impossible then total else sample.0 - total, sample.1))
    samples

let cumulativeWeights = lam samples.
  foldl (lam sums. lam w. snoc sums (itemAt sums (length sums - 1) + w))
    [0.0] (relativeWeights samples)

let empiricalOf = lam samples. lam logZ. lam acceptance.
  makeEmpirical samples (cumulativeWeights samples) logZ acceptance

let drawPlace = lam below.
  let u = unitUniform () * itemAt below (length below - 1) in
  recursive let search = lam low. lam high.
    let middle = srli (low + high) 1 in
    if middle == low then low
    else if itemAt below middle <= u then search middle high
    else search low middle
  in search 0 (length below - 1)

let drawEmpirical : all a. [(Float, a)] -> [Float] -> a = lam samples. lam below.
  (itemAt samples (drawPlace below)).1

let empiricalFamily = {
  check = lam. lam below. lam. lam.
    require (itemAt below (length below - 1) > 0.0)
      "Empirical: at least one log-weight must be finite, and none NaN or plus infinity",
  sample = lam samples. lam below. lam. lam. drawEmpirical samples below,
  logDensity = lam. lam. lam. lam. lam. addf 0.0 (error "an empirical distribution has no density"),
  mean = lam samples : [(Float, Float)]. lam. lam. lam.
    let weights = relativeWeights samples in
    sumOver (length samples) (lam i.
      let w = itemAt weights i in if w > 0.0 then w * (itemAt samples i).1 else 0.0) / sumOf weights,
  fromChoices = lam choose. lam samples. lam below. lam. lam.
    let count = length samples in
    (chosenItem samples (choose.label (lam. drawPlace below) (lam i.
      if i < 0 || i >= count then impossible
      else log ((itemAt below (i + 1) - itemAt below i) / itemAt below count)))).1
}

let family = empiricalFamily
