-- Logistic regression with 25 correlated predictors on unequal scales: no draw from the prior fits.
external rows : [{x : [Float], y : Bool}]
mexpr
let slopes = create 25 (lam. assume (Gaussian 0.0 5.0)) in
iter (lam row.
  let logit = foldl addf 0.0 (zipWith mulf slopes row.x) in
  observe row.y (Bernoulli (1.0 / (1.0 + exp (negf logit))))) rows;
{slopes = slopes}
