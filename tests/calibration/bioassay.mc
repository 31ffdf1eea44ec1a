-- Deaths at five doses, under mild priors. Likelihood weighting is enough.
external batches : [{logDose : Float, animals : Int, deaths : Int}]

let logistic = lam x. 1.0 / (1.0 + exp (negf x))

mexpr
let intercept = assume (Gaussian 0.0 2.5) in
let slope = assume (Gaussian 0.0 5.0) in
for_ batches (lam batch.
  observe batch.deaths (Binomial batch.animals (logistic (intercept + slope * batch.logDose))));
{intercept = intercept, slope = slope}
