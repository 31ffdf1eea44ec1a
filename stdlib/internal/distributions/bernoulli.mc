include "../links.mc"
include "../random.mc"

let bernoulliLogDensity = lam p. lam x. log (if x then p else 1.0 - p)

let bernoulliComplaint = "Bernoulli: the probability must be between 0 and 1"

let bernoulliFamily = {
  check = lam p.
    requireOf [(0, p)] (isProbability p) bernoulliComplaint,
  sample = lam p. unitUniform () < p,
  logDensity = bernoulliLogDensity,
  mean = lam p : Float. p,
  fromChoices = lam choose. lam p.
    eqi 1 (choose.label (lam. if unitUniform () < p then 1 else 0)
      (lam k. if k == 0 || k == 1 then bernoulliLogDensity p (k == 1) else impossible)),
  linkedMass = lam chance : Chance. lam x.
    checkChance bernoulliComplaint 0 chance;
    if x then chance.success else chance.failure
}

let family = bernoulliFamily
