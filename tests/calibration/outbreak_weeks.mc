-- Surveillance counts for 400 weeks that switch between quiet and outbreak, at unknown rates.
external cases : [Int]
mexpr
let stay = assume (Beta 4.0 1.0) in
let baseline = assume (Gamma 1.0 100.0) in
let excess = assume (Gamma 1.0 200.0) in
recursive let week = lam t. lam outbreak.
  if t == length cases then () else
  observe (get cases t) (Poisson (if outbreak then baseline + excess else baseline));
  week (t + 1) (assume (Bernoulli (if outbreak then stay else 1.0 - stay))) in
week 0 (assume (Bernoulli 0.5));
{stay = stay, baseline = baseline, excess = excess}
