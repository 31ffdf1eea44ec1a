-- A slow random walk meets counts that quadruple halfway.
external counts : [Int]
mexpr
let start = assume (Gaussian 2.0 1.0) in
let path = mapAccumL (lam previous. lam count.
  let logRate = assume (Gaussian previous 0.02) in
  observe count (Poisson (exp logRate));
  (logRate, logRate)) start counts in
{start = start, log_rates = path.1}
