-- Matrices as immutable row-major sequences.
include "./special.mc"

let tabulate = lam rows. lam columns. lam entry.
  create (rows * columns) (lam k. entry (divi k columns) (modi k columns))

let transposed = lam rows. lam columns. lam a.
  tabulate columns rows (lam j. lam i. itemAt a (i * columns + j))

-- The matrix product. Transposing b first makes both factors of each sum contiguous.
let product = lam rows. lam inner. lam columns. lam a : [Float]. lam b : [Float].
  let across = transposed inner columns b in
  tabulate rows columns (lam i. lam j.
    sumOver inner (lam k. itemAt a (i * inner + k) * itemAt across (j * inner + k)))
