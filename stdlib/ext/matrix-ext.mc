-- Matrices as tensors with two axes. Every result is a fresh matrix.
include "../math.mc"
include "../tensor.mc"
include "../internal/matrix_exponential.mc"

let _matrixShape = lam a : Tensor[Float].
  match tensorShape a with [rows, columns] then (rows, columns)
  else error "a matrix is a tensor with two axes"

let _squareSize = lam a.
  match _matrixShape a with (rows, columns) in
  require (rows == columns) "matrixExponential: the matrix must be square";
  rows

let matrixExponential = lam a.
  let n = _squareSize a in _tensorOf [n, n] (exponential n (_itemsOf a))

-- e^(time a) as a function of a time of at least 0. Most of the work is done before it has the time.
let matrixExponentials = lam a.
  let n = _squareSize a in
  let at = exponentials n (_itemsOf a) in
  lam time. _tensorOf [n, n] (at time)

let matrixTranspose = lam a.
  match _matrixShape a with (rows, columns) in
  _tensorOf [columns, rows] (transposed rows columns (_itemsOf a))

let matrixMulFloat = lam factor. lam a. _tensorOf (tensorShape a) (map (mulf factor) (_itemsOf a))

let matrixMul = lam a. lam b.
  match (_matrixShape a, _matrixShape b) with ((rows, inner), (rowsOfB, columns)) in
  require (inner == rowsOfB) "matrixMul: the first needs a column for each row of the second";
  _tensorOf [rows, columns] (product rows inner columns (_itemsOf a) (_itemsOf b))

let _matrixZipWith = lam f. lam a. lam b.
  require (eqSeq eqi (tensorShape a) (tensorShape b)) "the two matrices must have the same shape";
  _tensorOf (tensorShape a) (zipWith f (_itemsOf a) (_itemsOf b))

let matrixElemMul = lam a. lam b. _matrixZipWith mulf a b
let matrixElemAdd = lam a. lam b. _matrixZipWith addf a b

utest
  let a = _tensorOf [2, 3] [1.0, 2.0, 3.0, 4.0, 5.0, 6.0] in
  map _itemsOf
    [matrixMul a (matrixTranspose a), matrixElemAdd (matrixElemMul a a) (matrixMulFloat -1.0 a)]
with [[14.0, 32.0, 32.0, 77.0], [0.0, 2.0, 6.0, 12.0, 20.0, 30.0]]

utest _itemsOf (matrixExponential (_tensorOf [2, 2] [0.0, -2.0, 2.0, 0.0]))
with [cos 2.0, negf (sin 2.0), sin 2.0, cos 2.0] using eqSeq (eqfApprox 1e-14)
