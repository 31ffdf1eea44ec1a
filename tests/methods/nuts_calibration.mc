-- Simulation-based calibration of NUTS, on a hierarchy with a discrete draw. Each line has the rank
-- of the truth among 15 thinned samples, for four quantities.
include "common.mc"
mexpr
let prior = lam.
  let spread = absf (assume (Gaussian 0.0 1.0)) in
  let mean = assume (Gaussian 1.0 1.0) in
  let exposure = assume (UniformDiscrete 1 2) in
  let effects = create 17 (lam. assume (Gaussian mean spread)) in
  {spread = spread, mean = mean, rates = mapi (lam i. lam x. if i == 0 then int2float exposure * exp x else exp x) effects} in
repeat (lam.
  let truth = prior () in
  let counts = map (lam rate. assume (Poisson rate)) truth.rates in
  let fit = lam x. foldl addf 0.0 (zipWith (lam rate. lam k. logObserve (Poisson rate) k) x.rates counts) in
  let model = lam. let x = prior () in iter2 (lam k. lam rate. observe k (Poisson rate)) counts x.rates; x in
  let samples = (distEmpiricalSamples (infer (NUTS {iterations = 300}) model)).0 in
  let thinned = create 15 (lam i. get samples (20 * i + 19)) in
  let rank = lam of. int2string (length (filter (lam x. of x < of truth) thinned)) in
  printLn (strJoin " " [rank (lam x. x.spread), rank (lam x. x.mean), rank (lam x. head x.rates), rank fit]))
  320
