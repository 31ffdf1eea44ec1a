-- Logistic regression with four predictors, on very many rows.
external rows : [{x : [Float], y : Bool}]
mexpr
let intercept = assume (Gaussian 0.0 5.0) in
let slopes = create 4 (lam. assume (Gaussian 0.0 2.5)) in
iter (lam row.
  let logit = foldl addf intercept (zipWith mulf slopes row.x) in
  observe row.y (Bernoulli (1.0 / (1.0 + exp (negf logit))))) rows;
{intercept = intercept, slopes = slopes}
