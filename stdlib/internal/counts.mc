-- Ways to draw a count. Counts are Floats until the end, so that loops need no conversions.
include "./random.mc"

-- The mean up to which inversion is quicker than rejection.
let inversionLimit = 30.0

-- The size below which a test of acceptance by plain log-factorials is right to a part in a
-- million.
let plainRejectionLimit = 1e8

let toCount = lam x.
  requireOf [(anyParameter, x + inf)] (x < 9e18) "the count drawn is too large for an Int";
  floorfi x

-- The count at which the masses first add up to `u`, or `last`. The mass of 0 is `first`, and that
-- of k + 1 is that of k times the fraction `ratio k`. To save a division, its denominator
-- multiplies what is left of `u`; the caller sees to it that this does not overflow.
let invert = lam u : Float. lam first. lam last. lam ratio.
  recursive let search = lam k. lam mass. lam left.
    if left > mass && k < last then
      match ratio k with (above, below) in
      search (k + 1.0) (mass * above) (left * below - mass * below)
    else k
  in floorfi (search 0.0 first u)

-- Draws by inversion a count without a bound, whose tail has no mass by 10,000. Zero has a mass of
-- at least 1 - mean, so rare events seldom need to compute it.
let invertUnbounded = lam mean. lam first. lam ratio.
  let u = unitUniform () in
  if u <= 1.0 - mean then 0 else invert u (first ()) 10000.0 ratio

-- Hörmann's transformed rejection with a squeeze (1993), for a mean of at least 10.
-- `logHeight k` is the log-mass of k on the scale of the hat.
let transformedRejection =
  lam hat : {a : Float, b : Float, centre : Float, squeeze : Float, last : Float}. lam logHeight.
  recursive let attempt = lam.
    let u = unitUniform () - 0.5 in
    let v = unitUniform () in
    let margin = 0.5 - absf u in
    let k = floorf ((2.0 * hat.a / margin + hat.b) * u + hat.centre) in
    if k >= 0.0 && k <= hat.last &&
      ((margin >= 0.07 && v <= hat.squeeze) ||
       log (v / (hat.a / (margin * margin) + hat.b)) <= logHeight k)
    then k
    else attempt ()
  in attempt ()
