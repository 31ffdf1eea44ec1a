-- Logistic regression with a partly pooled intercept for each of very many small groups.
external groups : Int
external trials : [{group : Int, dose : Float, cured : Bool}]
mexpr
let mean = assume (Gaussian 0.0 2.0) in
let spread = absf (assume (Gaussian 0.0 1.0)) in
let slope = assume (Gaussian 0.0 2.0) in
let intercepts = create groups (lam. assume (Gaussian mean spread)) in
iter (lam trial.
  let logit = get intercepts trial.group + slope * trial.dose in
  observe trial.cured (Bernoulli (1.0 / (1.0 + exp (negf logit))))) trials;
{mean = mean, spread = spread, slope = slope, intercepts = intercepts}
