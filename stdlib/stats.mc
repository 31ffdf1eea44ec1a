-- Sums and means of Floats.
include "./math.mc"
include "./seq.mc"
include "./internal/special.mc"

let logSumExp = lam xs.
  let top = largestOf xs in
  if absf top < inf then top + log (sumOf (map (lam x. exp (x - top)) xs)) else top

let mean = lam xs. sumOf xs / int2float (length xs)
let normalizeFloatSeq = normalised

-- The weights need not sum to 1. A value of weight 0 is left out, whatever it is.
let weightedMean = lam weights. lam values.
  require (length weights == length values) "a weighted mean needs one weight for each value";
  sumOf (zipWith (lam w. lam x. if w == 0.0 then 0.0 else w * x) weights values) / sumOf weights

let logWeightedMean = lam logWeights. lam values.
  let top = largestOf logWeights in weightedMean (map (lam w. exp (w - top)) logWeights) values

utest logSumExp [1000.0, 1000.0] with 1000.0 + log 2.0 using eqfApprox 1e-12
utest map logSumExp [[], [negf inf, negf inf], [inf, 0.0]] with [negf inf, negf inf, inf]
utest (mean [1.0, 2.0, 6.0], normalizeFloatSeq [1.0, 3.0]) with (3.0, [0.25, 0.75])
utest weightedMean [1.0, 3.0, 0.0] [2.0, 6.0, nan] with 5.0
utest logWeightedMean [-900.0, log 3.0 - 900.0] [2.0, 6.0] with 5.0 using eqfApprox 1e-12
