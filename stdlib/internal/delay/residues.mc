-- Tells a small slope from a *residue*: what rounding leaves of a regressor that is collinear with
-- others. Under a vague prior, a residue would pass for information.
--
-- A regressor may be a small difference of large ones, and then inherits their rounding errors. The
-- *bulk* of a variable measures those. It is the sum of squares of its regressor so far, in units of
-- the noise, in which each regressor that it was adjusted for counts with its whole bulk.
include "./deviations.mc"

let isResidue = lam slope. lam first. absf slope < 1e-11 * absf first

-- The least size of a slope that is not 0.
let gentler = lam least. lam slope. if slope == 0.0 then least else atMost least (absf slope)

-- Whether a prior is so vague that the variable's bulk is worth finding. `gentlest` is of the first
-- slopes on all variables.
let isVague = lam sd. lam first. lam gentlest. lam noiseSd.
  sd * atLeast gentlest (absf first) > 1e6 * noiseSd

-- The bulk with what the variable itself has learnt, given those above it.
let wholeBulk = lam bulk. lam sd. lam noiseSd. bulk + (noiseSd / sd) * (noiseSd / sd)

-- How far below its terms a sum must be to count as a residue, for the term from a variable with
-- this `slope`, `first` slope and `link`. Bulk alone does not tell, as a tight link also makes for
-- bulk.
let cancelledFrom = lam slope. lam first. lam link.
  absf link * atLeast (1e-7 * absf slope) (1e-14 * absf first)

-- The size below which a slope is a residue. `cancelled` is the most that `cancelledFrom` gave.
let inheritedError = lam bulk. lam first. lam cancelled.
  atMost (1e-14 * sqrt bulk) (atLeast cancelled (cancelledFrom first 0.0 1.0))
