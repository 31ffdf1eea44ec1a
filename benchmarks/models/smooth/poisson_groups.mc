-- Counts in 200 groups that hardly differ, written in the centred form: a funnel.
external groups : [[Int]]
mexpr
let mean = assume (Gaussian 0.0 5.0) in
let spread = absf (assume (Cauchy 0.0 1.0)) in
let logRates = map (lam counts.
  let logRate = assume (Gaussian mean spread) in
  iter (lam count. observe count (Poisson (exp logRate))) counts;
  logRate) groups in
{mean = mean, spread = spread, log_rates = logRates}
