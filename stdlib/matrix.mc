-- Matrices from and to sequences.
include "./ext/matrix-ext.mc"

let matrixCreate = lam shape. lam entries : [Float].
  if length shape == 2 && _checkedSize shape == length entries then _tensorOf shape entries
  else error "matrixCreate: the shape must be [rows, columns], with an entry for each place"

let rvecCreate = lam n. lam entries. matrixCreate [1, n] entries
let cvecCreate = lam n. lam entries. matrixCreate [n, 1] entries

let vecToSeqExn = lam vector.
  match _matrixShape vector with (1, _) | (_, 1) then _itemsOf vector
  else error "vecToSeqExn: the matrix must have one row or one column"

utest vecToSeqExn (matrixMul (matrixCreate [2, 2] [1.0, 2.0, 3.0, 4.0]) (cvecCreate 2 [1.0, 1.0]))
with [3.0, 7.0]
utest tensorShape (rvecCreate 2 [1.0, 2.0]) with [1, 2]
