-- A faint, narrow line at an unknown energy, over a flat background. Most of the posterior is in a
-- peak that fills a 10,000th of the prior; the rest is spread over all energies.
external photons : [Float]
external width : Float
mexpr
let energy = assume (Uniform 0.0 100.0) in
let share = assume (Beta 1.0 20.0) in
let density = lam x. (1.0 - share) / 100.0 + share * gaussianPdf energy width x in
weight (foldl (lam sum. lam x. sum + log (density x)) 0.0 photons);
{energy = energy, share = share}
