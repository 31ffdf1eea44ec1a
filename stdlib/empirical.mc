-- Reading the distributions that `infer` and `Empirical` make.
include "./internal/distributions/empirical.mc"

-- The values and their normalised log-weights. Any other distribution has none.
let distEmpiricalSamples : all a. Dist a -> ([a], [Float]) = lam distribution.
  let samples = normalisedSamples (empiricalParts distribution).samples in
  (map (lam sample. sample.1) samples, map (lam sample. sample.0) samples)

-- The estimate of log Z, and then the acceptance rate. Each is NaN unless the method estimates it.
let distEmpiricalNormConst : all a. Dist a -> Float = lam distribution.
  (empiricalParts distribution).logZ
let distEmpiricalAcceptRate : all a. Dist a -> Float = lam distribution.
  (empiricalParts distribution).acceptance

let distEmpiricalDegenerate : all a. Dist a -> Bool = lam distribution.
  let parts = empiricalParts distribution in
  parts.isEmpirical && heaviest parts.samples == impossible
