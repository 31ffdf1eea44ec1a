-- Logistic regression with a common slope and a partly pooled intercept for each group.
external groups : Int
external trials : [{group : Int, dose : Float, cured : Bool}]

let logistic = lam x. 1.0 / (1.0 + exp (negf x))

mexpr
let centre = assume (Gaussian 0.0 1.0) in
let spread = assume (Exponential 2.0) in
let intercepts = create groups (lam. assume (Gaussian centre spread)) in
let slope = assume (Gaussian 0.0 1.0) in
iter (lam trial.
  observe trial.cured (Bernoulli (logistic (get intercepts trial.group + slope * trial.dose))))
  trials;
slope
