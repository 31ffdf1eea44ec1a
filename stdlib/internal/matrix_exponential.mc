-- The exponential of a matrix, by scaling and squaring.
--
-- The diagonal is first raised until none of it is negative, so for a rate matrix nothing is ever
-- subtracted and no probability comes out below zero.
include "./tiles.mc"

-- A layout is a way to hold n by n matrices. `each entry` makes one from others, where
-- `entry read isDiagonal` gives an entry and `read m` is the same entry of m.
let _byRows = lam n.
  {from = lam a : [Float]. a, toRows = lam a : [Float]. a, times = product n n n,
   each = lam entry. tabulate n n (lam i. lam j.
     entry (lam a : [Float]. itemAt a (i * n + j)) (i == j)),
   withUnitRows = lam a.
     let shares = create n (lam i. 1.0 / heldConstant (sumOver n (lam j. itemAt a (i * n + j)))) in
     tabulate n n (lam i. lam j. itemAt a (i * n + j) * itemAt shares i)}

let _byTiles = lam n.
  let side = tilesAcross n in
  {from = tiled n, toRows = untiled n, times = tiledProduct side,
   each = lam entry. tabulate side side (lam down. lam across. tileOf (lam i. lam j.
     entry (lam a : [Tile]. inTile (itemAt a (down * side + across)) i j) (i == j && down == across))),
   withUnitRows = withUnitRows side}

let _inverseFactorials = create 13 (lam k. 1.0 / rising 1.0 k)

-- `factor` times the Taylor series of e^b to degree 12, by Horner's rule in b^3 (Paterson and
-- Stockmeyer).
let _series = lam layout. lam factor. lam b.
  let square = layout.times b b in
  let cube = layout.times square b in
  let coefficient = lam degree. factor * itemAt _inverseFactorials degree in
  -- Unrolling this would only add to the time to compile.
  loop (opaque 4) cube (lam rest. lam step.
    let higher = if step == 0 then rest else layout.times rest cube in
    let ofHigher = if step == 0 then coefficient 12 else 1.0 in
    let degree = 9 - 3 * step in
    match (coefficient degree, coefficient (degree + 1), coefficient (degree + 2))
    with (ofIdentity, ofB, ofSquare) in
    layout.each (lam read. lam isDiagonal.
      ofHigher * read higher + ofSquare * read square + ofB * read b +
      (if isDiagonal then ofIdentity else 0.0)))

type Raised = {entries : [Float], shift : Float, norm : Float, isRateMatrix : Bool}

let _requireFinite = lam size. require (size < 1e300) "the exponential of a matrix needs finite entries"

let _raised = lam n. lam a.
  let shift = loop n impossible (lam shift. lam i. atLeast shift (negf (itemAt a (i * n + i)))) in
  let entries = tabulate n n (lam i. lam j.
    let entry = itemAt a (i * n + j) in if i == j then entry + shift else entry) in
  let rowSum = lam f. lam matrix. lam i. sumOver n (lam j. f (itemAt matrix (i * n + j))) in
  let sizes = create n (rowSum absf entries) in
  _requireFinite (sumOf sizes);
  let misfit = sumOver n (lam i. absf (rowSum (lam x. x) a i) + absf (itemAt sizes i - shift)) in
  {entries = entries, shift = shift, norm = foldl atLeast 0.0 sizes,
   isRateMatrix = misfit <= 2e-15 * int2float n * shift}

-- e^(time a). `series factor scale` is `factor` times the exponential of `scale` times the raised
-- matrix, and must be exact to rounding while that has a norm below `reach`.
let _bySquaring = lam layout. lam a : Raised. lam time. lam reach. lam series.
  let halvings = srli (floatBits (atLeast 0.75 (time * a.norm / reach))) 52 - 1022 in
  let scale = time * bitsFloat (slli (1023 - halvings) 52) in
  layout.toRows (loop halvings (series (exp (negf a.shift * scale)) scale) (lam p. lam.
    let squared = layout.times p p in
    -- Squaring doubles the error of each row's sum, but for a rate matrix that is known to be 1.
    if a.isRateMatrix then layout.withUnitRows squared else squared))

let _exponentialIn = lam layout. lam n. lam entries.
  let a = _raised n entries in
  _bySquaring layout a 1.0 (1.0 / 3.0) (lam factor. lam scale.
    _series layout factor (layout.from (map (mulf scale) a.entries)))

let exponential = lam n. lam entries.
  -- A small matrix stays in registers, so that particles can share vector instructions. A larger
  -- one would take long to compile that way.
  if isConstant n && n <= 3 then _exponentialIn (_byRows n) n entries else
  let result = outlined (lam entries. _exponentialIn (_byTiles n) n entries) entries in
  -- The copy keeps a known length known.
  if isConstant n then create (n * n) (itemAt result) else result

let _degree = 18

-- e^(time a) as a function of the time. The series' powers are the same at all times, so a time
-- costs no product unless it needs squaring.
let exponentials = lam n. lam entries.
  let a = _raised n entries in
  let side = tilesAcross n in
  let unit = atLeast smallestNormal a.norm in
  let first = tiled n (map (lam x. x / unit) a.entries) in
  let identity = tiled n (tabulate n n (lam i. lam j. if i == j then 1.0 else 0.0)) in
  let powers = loop (opaque _degree) [identity] (lam powers. lam.
    cons (tiledProduct side (itemAt powers 0) first) powers) in
  lam time.
    require (time >= 0.0) "a matrix exponential over time needs a time of at least 0";
    _requireFinite (time * unit);
    _bySquaring (_byTiles n) a time 1.0 (lam factor. lam scale.
      -- Horner's rule, from the highest power down.
      let ratios = create (_degree + 1) (lam k. scale * unit / int2float (_degree + 1 - k)) in
      create (side * side) (lam at.
        let sum = loop (_degree + 1) (tileOf (lam. lam. 0.0)) (lam sum. lam k.
          let power = itemAt (itemAt powers k) at in
          tileOf (lam i. lam j. inTile sum i j * itemAt ratios k + inTile power i j)) in
        tileOf (lam i. lam j. factor * inTile sum i j)))
