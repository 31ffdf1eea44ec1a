-- Deaths after surgery in 30 hospitals, listed as a league table. They are partly pooled on the
-- logit scale, in the centred form.
external hospitals : [{operations : Int, deaths : Int}]
mexpr
let centre = assume (Gaussian 0.0 10.0) in
let spread = assume (Exponential 1.0) in
let risks = map (lam hospital.
  let logit = assume (Gaussian centre spread) in
  let risk = 1.0 / (1.0 + exp (negf logit)) in
  observe hospital.deaths (Binomial hospital.operations risk);
  risk) hospitals in
{centre = centre, spread = spread, first = head risks}
