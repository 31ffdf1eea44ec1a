-- Probabilities and rates that keep the logarithm or logit that they were computed from, so that
-- they do not round to 0 or 1. `corepl/passes/links.py` puts them in place of plain parameters.
include "./constructs.mc"
include "./special.mc"

-- The number `plain` times e^`log`. In lanes, a loop multiplies plain parts and takes one logarithm.
-- `value` is the number itself, unless it underflows.
type Mass = {plain : Float, log : Float, value : Float}

let plainMass = lam p. {plain = p, log = 0.0, value = p}
let massOfLog = lam l. {plain = 1.0, log = l, value = exp l}
let logOfMass = lam mass : Mass. mass.log + log mass.plain

-- A probability and its complement. If it is not valid, `suspect` shows why.
type Chance = {success : Mass, failure : Mass, isValid : Bool, suspect : Float}

let plainChance = lam p.
  {success = plainMass p, failure = plainMass (1.0 - p), isValid = isProbability p, suspect = p}

let oppositeChance = lam chance : Chance.
  {chance with success = chance.failure, failure = chance.success}

let probabilityOf = lam chance : Chance. if chance.isValid then chance.success.value else chance.suspect

-- Its odds are `factor` times e^x.
let logisticChance = lam factor. lam x.
  let logit = x + log factor in
  let odds = exp (negf (absf logit)) in
  let likelier = 1.0 / (1.0 + odds) in
  -- At even odds one side must still count as the rarer, or the slopes would not add up.
  let side = lam u. lam isRarer.
    {plain = likelier, log = if isRarer then u else 0.0,
     value = likelier * (if isRarer then odds else 1.0)} in
  {success = side logit (logit < 0.0), failure = side (negf logit) (logit >= 0.0),
   isValid = logit == logit,
   suspect = if factor < 0.0 then factor else logit}

-- The probability is `factor` times e^x.
let exponentialChance = lam factor. lam x.
  let p = factor * exp x in
  let rest = if happensToEqual factor 1.0 && x > -1e-5 then x * (-1.0 - 0.5 * x) else 1.0 - p in
  {success = {plain = factor, log = x, value = p}, failure = plainMass rest,
   isValid = factor >= 0.0 && rest >= 0.0, suspect = if factor < 0.0 then factor else p}

-- The chance is that of the family's parameter of this number.
let checkChance = lam message. lam number. lam chance : Chance.
  requireOf [(number, chance.suspect)] chance.isValid message

-- log (p^a q^b), where q is 1 - p.
let logChancePowers = lam a. lam b. lam chance : Chance.
  let power = lam k. lam mass. if k == 0.0 then 0.0 else k * logOfMass mass in
  power a chance.success + power b chance.failure

-- `logBinomialTerm`, given the logarithms of p and q.
let logBinomialTermOfLogs = lam a. lam b. lam chance : Chance. outlined (lam given.
  match given with (a, b, logP, logQ) in
  if logP > -700.0 && logQ > -700.0 then logBinomialTerm a b (exp logP) (exp logQ) else
  logRising (b + 1.0) a - logGammaOf (a + 1.0) +
  (if a == 0.0 then 0.0 else a * logP) + (if b == 0.0 then 0.0 else b * logQ))
  (a, b, logOfMass chance.success, logOfMass chance.failure)

type Rate = {value : Float, log : Float}

-- `value` is `factor` times e^x, as the model has computed it.
let exponentialRate = lam factor. lam x. lam value.
  {value = if factor == 0.0 then 0.0 else value, log = x + log factor}

let weighMass = lam mass : Mass. weight mass.log; weight (log mass.plain)
let cancelMass = lam mass. cancelled (logOfMass mass)
