-- Renewal equation: latent infections, a daily random walk on log R, negative binomial cases.
external cases : [Int]
external w : [Float]      -- generation interval, lag 1 first
mexpr
let sd = absf (assume (Gaussian 0.0 0.1)) in
let phi = assume (LogNormal (log 20.0) 1.0) in
let seed = assume (LogNormal (log 20.0) 1.0) in
let start = assume (Gaussian 0.0 0.5) in
let out = mapAccumL (lam x. lam y.
  let logR = assume (Gaussian x.logR sd) in
  let infections = exp logR * foldl2 (lam s. lam a. lam b. s + a * b) 0.0 w x.recent in
  observe y (NegativeBinomial phi (phi / (phi + infections)));
  ({logR = logR, recent = cons infections (init x.recent)}, exp logR))
  {logR = start, recent = make (length w) seed} cases in
{sd = sd, phi = phi, seed = seed, r0 = exp start, r = out.1}
