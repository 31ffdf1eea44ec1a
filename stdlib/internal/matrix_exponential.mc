-- The exponential of a matrix, by scaling and squaring.
include "./tiles.mc"

let _inverseFactorials = create 13 (lam k. 1.0 / rising 1.0 k)

-- `factor` times the Taylor series of e^b to degree 12, by Horner's rule in b^3 (Paterson and
-- Stockmeyer).
let _series = lam side. lam factor. lam b : [Tile].
  let square = tiledProduct side b b in
  let cube = tiledProduct side square b in
  let coefficient = lam degree. factor * itemAt _inverseFactorials degree in
  loop (opaque 4) cube (lam rest. lam step.
    let higher = if step == 0 then rest else tiledProduct side rest cube in
    let ofHigher = if step == 0 then coefficient 12 else 1.0 in
    let degree = 9 - 3 * step in
    match (coefficient degree, coefficient (degree + 1), coefficient (degree + 2))
    with (ofIdentity, ofB, ofSquare) in
    tabulate side side (lam down. lam across.
      let entry = lam tiles. inTile (itemAt tiles (down * side + across)) in
      let diagonal = if down == across then ofIdentity else 0.0 in
      tileOf (lam i. lam j.
        ofHigher * entry higher i j + ofSquare * entry square i j + ofB * entry b i j +
        (if i == j then diagonal else 0.0))))

let _rowSums = lam n. lam a. create n (lam i. sumOver n (lam j. itemAt a (i * n + j)))

-- The diagonal is first raised until none of it is negative, so for a rate matrix nothing is ever
-- subtracted and no probability comes out below zero.
let exponential = lam n. lam a.
  let shift = loop n impossible (lam shift. lam i. atLeast shift (negf (itemAt a (i * n + i)))) in
  let raised = tabulate n n (lam i. lam j.
    let entry = itemAt a (i * n + j) in if i == j then entry + shift else entry) in
  let sizes = _rowSums n (map absf raised) in
  require (sumOf sizes < 1e300) "the exponential of a matrix needs finite entries";
  -- The fewest halvings that take the norm below 1/3, where the series is exact to rounding.
  let halvings = srli (floatBits (3.0 * foldl atLeast 0.25 sizes)) 52 - 1022 in
  let scale = bitsFloat (slli (1023 - halvings) 52) in
  let side = tilesAcross n in
  let series = _series side (exp (negf shift * scale)) (tiled n (map (mulf scale) raised)) in
  -- Squaring doubles the error of each row's sum, but for a rate matrix that sum is known to be 1.
  let sums = _rowSums n a in
  let misfit = sumOver n (lam i. absf (itemAt sums i) + absf (itemAt sizes i - shift)) in
  let isRateMatrix = misfit <= 2e-15 * int2float n * shift in
  untiled n (loop halvings series (lam p. lam.
    let squared = tiledProduct side p p in
    if isRateMatrix then withUnitRows side squared else squared))
