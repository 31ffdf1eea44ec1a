-- Early growth in 20 regions: partly pooled level and growth rate, negative binomial counts.
external cases : [[Int]]
mexpr
let mu_a = assume (Gaussian 2.0 2.0) in
let sd_a = absf (assume (Gaussian 0.0 1.0)) in
let mu_r = assume (Gaussian 0.0 0.2) in
let sd_r = absf (assume (Gaussian 0.0 0.1)) in
let phi = assume (LogNormal (log 10.0) 1.0) in
let lines = map (lam series.
  let a = assume (Gaussian mu_a sd_a) in
  let r = assume (Gaussian mu_r sd_r) in
  iteri (lam t. lam y. observe y (NegativeBinomial phi (phi / (phi + exp (a + r * int2float t))))) series;
  (a, r)) cases in
{mu_a = mu_a, sd_a = sd_a, mu_r = mu_r, sd_r = sd_r, phi = phi,
 a = map (lam line. line.0) lines, r = map (lam line. line.1) lines}
