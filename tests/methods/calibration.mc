-- Simulation-based calibration: parameters are drawn from the prior and data given them, so the
-- true parameters and a draw from the posterior are exchangeable. The number of terms is random,
-- and the kernel is lopsided. Each line is a method and three differences between the two.
include "common.mc"
mexpr
let prior = lam.
  let spread = assumeDrift (Gamma 4.0 0.25) (lam old. Exponential (0.6 / old)) in
  let count = assume (Geometric 0.4) in
  let total = foldl addf 0.0 (create count (lam. assume (Exponential 1.0))) in
  let shift = assume (Uniform -1.0 1.0) + assume (Gaussian 0.0 0.3) in
  {count = count, spread = spread, centre = total + shift} in
let likelihood = lam x. Gaussian x.centre x.spread in
let last = lam d. last (distEmpiricalSamples d).0 in
let steps = (lam. 0, lam made. lam. lam. (made + 1, made < 300)) in
repeat (lam.
  let truth = prior () in
  let data = create 2 (lam. assume (likelihood truth)) in
  let model = lam. let x = prior () in iter (lam y. observe y (likelihood x); resample) data; x in
  iteri (lam method. lam x.
    printLn (strJoin " " (map float2string [
      int2float method, int2float (x.count - truth.count), log (x.spread / truth.spread),
      foldl (lam sum. lam y. sum + logObserve (likelihood x) y - logObserve (likelihood truth) y) 0.0 data])))
    [ last (infer (LightweightMCMC {continue = steps}) model),
      last (infer (LightweightMCMC {continue = steps, align = true, driftKernel = true}) model),
      last (infer (TraceMCMC {iterations = 1500}) model),
      last (infer (NaiveMCMC {iterations = 1500}) model) ])
  1000
