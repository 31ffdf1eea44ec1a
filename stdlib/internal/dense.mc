-- Matrices as immutable row-major sequences.
include "./special.mc"

let tabulate = lam rows. lam columns. lam entry.
  create (rows * columns) (lam k. entry (divi k columns) (modi k columns))

let transposed = lam rows. lam columns. lam a.
  tabulate columns rows (lam j. lam i. itemAt a (i * columns + j))

-- Transposing b first makes both factors of each sum contiguous.
let product = lam rows. lam inner. lam columns. lam a : [Float]. lam b : [Float].
  let across = transposed inner columns b in
  tabulate rows columns (lam i. lam j.
    sumOver inner (lam k. itemAt a (i * inner + k) * itemAt across (j * inner + k)))

let rowSums = lam n. lam a. create n (lam i. sumOver n (lam j. itemAt a (i * n + j)))

let inverseFactorials = create 13 (lam k. 1.0 / rising 1.0 k)

-- The Taylor series of e^b to degree 12, by Horner's rule in b^3 (Paterson and Stockmeyer).
let taylorExponential = lam n. lam b.
  let times = product n n n in
  let square = times b b in
  let cube = times square b in
  let addThreeTerms = lam degree. lam rest.
    let factor = lam power. itemAt inverseFactorials (degree + power) in
    match (factor 0, factor 1, factor 2) with (ofIdentity, ofB, ofSquare) in
    tabulate n n (lam i. lam j.
      let k = i * n + j in
      let sum = itemAt rest k + ofSquare * itemAt square k + ofB * itemAt b k in
      if i == j then sum + ofIdentity else sum) in
  loop 3 (addThreeTerms 9 (map (mulf (itemAt inverseFactorials 12)) cube)) (lam rest. lam step.
    addThreeTerms (6 - 3 * step) (times rest cube))

-- e^a by scaling and squaring. The diagonal is first raised until none of it is negative, so for a
-- rate matrix nothing is ever subtracted and no probability comes out below zero.
let exponential = lam n. lam a.
  let shift = loop n impossible (lam shift. lam i. atLeast shift (negf (itemAt a (i * n + i)))) in
  let raised = tabulate n n (lam i. lam j.
    let entry = itemAt a (i * n + j) in if i == j then entry + shift else entry) in
  let sizes = rowSums n (map absf raised) in
  require (sumOf sizes < 1e300) "the exponential of a matrix needs finite entries";
  -- The fewest halvings that take the norm below 1/3, where the series is exact to rounding.
  let halvings = srli (floatBits (3.0 * foldl atLeast 0.25 sizes)) 52 - 1022 in
  let scale = bitsFloat (slli (1023 - halvings) 52) in
  let series = taylorExponential n (map (mulf scale) raised) in
  -- Squaring doubles the error of each row's sum, but for a rate matrix that sum is known to be 1.
  let sums = rowSums n a in
  let misfit = sumOver n (lam i. absf (itemAt sums i) + absf (itemAt sizes i - shift)) in
  let isRateMatrix = misfit <= 2e-15 * int2float n * shift in
  loop halvings (map (mulf (exp (negf shift * scale))) series) (lam p. lam.
    let squared = product n n n p p in
    let factors = map (lam sum. if isRateMatrix then 1.0 / sum else 1.0) (rowSums n squared) in
    tabulate n n (lam i. lam j. itemAt squared (i * n + j) * itemAt factors i))
