include "../links.mc"
include "../random.mc"

let bernoulliLogDensity = lam p. lam x. log (if x then p else 1.0 - p)

let bernoulliComplaint = "Bernoulli: the probability must be between 0 and 1"

let checkBernoulliChance = lam chance. checkChance bernoulliComplaint 0 chance
let bernoulliMass = lam chance : Chance. lam x. if x then chance.success else chance.failure

-- For pruning: the mass as a plain number, and as a factor times e^exponent, where the exponent is 0
-- unless the plain number would underflow.
let bernoulliValue = lam chance. lam x. (bernoulliMass chance x).value
let bernoulliFactor = lam chance. lam x.
  let mass = bernoulliMass chance x in if mass.value < 1e-280 then mass.plain else mass.value
let bernoulliExponent = lam chance. lam x.
  let mass = bernoulliMass chance x in if mass.value < 1e-280 then mass.log else 0.0

let bernoulliFamily = {
  check = lam p.
    requireOf [(0, p)] (isProbability p) bernoulliComplaint,
  sample = lam p. unitUniform () < p,
  logDensity = bernoulliLogDensity,
  mean = lam p : Float. p,
  fromChoices = lam choose. lam p.
    eqi 1 (choose.label (lam. if unitUniform () < p then 1 else 0)
      (lam k. if k == 0 || k == 1 then bernoulliLogDensity p (k == 1) else impossible)),
  linkedMass = lam chance. lam x. checkBernoulliChance chance; bernoulliMass chance x
}

let family = bernoulliFamily
