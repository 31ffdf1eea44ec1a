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

-- The Taylor series of e^b to degree 12, in five products (Paterson and Stockmeyer).
let taylorExponential = lam n. lam b.
  let times = product n n n in
  let square = times b b in
  let cube = times square b in
  -- I + b / (d + 1) + b^2 / ((d + 1) (d + 2)) + rest / ((d + 1) (d + 2) (d + 3))
  let threeTerms = lam d. lam rest.
    let first = 1.0 / (d + 1.0) in
    let second = first / (d + 2.0) in
    let third = second / (d + 3.0) in
    tabulate n n (lam i. lam j.
      let k = i * n + j in
      let sum = third * itemAt rest k + second * itemAt square k + first * itemAt b k in
      if i == j then sum + 1.0 else sum) in
  loop 3 (threeTerms 9.0 cube) (lam rest. lam step.
    threeTerms (6.0 - 3.0 * int2float step) (times rest cube))

-- e^a by scaling and squaring. The diagonal is first raised until none of it is negative, so for a
-- rate matrix nothing is ever subtracted and no probability comes out below zero.
let exponential = lam n. lam a.
  let diagonal = create n (lam i. itemAt a (i * n + i)) in
  let shift = foldl (lam shift. lam x. atLeast shift (negf x)) impossible diagonal in
  let raised = tabulate n n (lam i. lam j.
    if i == j then itemAt diagonal i + shift else itemAt a (i * n + j)) in
  let norm = foldl maxf 0.0 (rowSums n (map absf raised)) in
  require (norm < 1e300) "the exponential of a matrix needs finite entries";
  -- The fewest halvings that take the norm below 1/3, where the series is exact to rounding.
  let halvings = srli (floatBits (atLeast 0.5 (3.0 * norm))) 52 - 1022 in
  let scale = bitsFloat (slli (1023 - halvings) 52) in
  let series = taylorExponential n (map (mulf scale) raised) in
  -- Squaring doubles the error of each row's sum, but for a rate matrix that sum is known to be 1.
  let sums = rowSums n a in
  let isRateMatrix = loop n true (lam holds. lam i.
    and holds (absf (itemAt sums i) <= -2e-15 * itemAt diagonal i)) in
  let isRateMatrix = foldl (lam holds. lam x. and holds (x >= 0.0)) isRateMatrix raised in
  loop halvings (map (mulf (exp (negf shift * scale))) series) (lam p. lam.
    let squared = product n n n p p in
    let factors = map (lam sum. if isRateMatrix then 1.0 / sum else 1.0) (rowSums n squared) in
    tabulate n n (lam i. lam j. itemAt squared (i * n + j) * itemAt factors i))
