-- The budget for keeping Gaussian variables delayed. Each use of a delayed Gaussian variable earns
-- credit, and moving it through the network spends it. Under `--delay auto`, a variable that is
-- used with the credit overdrawn is then drawn.
include "../machine.mc"

-- The credit that a term earns, in steps on one term. Each takes a little longer than a plain run
-- does for one variable.
let _earnedByTerm = 50

let earning = lam credit. lam terms. credit + _earnedByTerm * (terms + 1)

-- The credit left after some steps. Work that is done once for all particles is free.
let spending = lam credit. lam steps : Int. if isCrowded () then credit - steps else credit

-- A debt that is never paid off: a network that has once cost too much would soon do so again.
let bankrupt = negi (slli 1 60)

-- The cost of moving up the network. Savings may pay for a long way up, but not for one that is far
-- wider than the model's longest sum: that leaves the network dense for good.
let priceOfClimb = lam mostTerms. lam steps. lam width.
  if width > 2 * mostTerms + 24 then slli 1 40 else steps
