include "../random.mc"

let bernoulliFamily = {
  check = lam p. require (isProbability p) "Bernoulli: the probability must be between 0 and 1",
  sample = lam p. unitUniform () < p,
  logDensity = lam p. lam x. log (if x then p else 1.0 - p),
  mean = lam p : Float. p
}

let family = bernoulliFamily
