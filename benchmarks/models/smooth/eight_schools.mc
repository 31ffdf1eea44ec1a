-- Eight noisy estimates of partly pooled effects, in the centred form: a small funnel.
external schools : [{estimate : Float, se : Float}]
mexpr
let mean = assume (Gaussian 0.0 5.0) in
let spread = absf (assume (Cauchy 0.0 5.0)) in
let effects = map (lam school.
  let effect = assume (Gaussian mean spread) in
  observe school.estimate (Gaussian effect school.se);
  effect) schools in
{mean = mean, spread = spread, effects = effects}
