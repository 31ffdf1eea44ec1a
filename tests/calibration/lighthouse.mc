-- Gull's lighthouse, far out in the tail of a Cauchy prior. A distant light at the origin explains
-- the flashes poorly, but has far more of the prior.
external flashes : [Float]
mexpr
let along = assume (Cauchy 0.0 1.0) in
let offshore = absf (assume (Cauchy 0.0 1.0)) in
iter (lam x. observe x (Cauchy along offshore)) flashes;
{along = along, offshore = offshore}
