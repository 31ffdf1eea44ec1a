-- Row-major matrices of m rows and n columns over mutable arrays. Every result is a fresh matrix.
include "../either.mc"
include "./arr-ext.mc"
include "../internal/matrix_exponential.mc"

type Mat a = {m : Int, n : Int, arr : ExtArr a}

type MatError
con DimensionMismatch : () -> MatError
con NotSquare : () -> MatError

let matFromArrExn : all a. Int -> Int -> ExtArr a -> Mat a = lam m. lam n. lam arr.
  if _checkedSize [m, n] == extArrLength arr then {m = m, n = n, arr = arr}
  else error "matFromArrExn: the array must have an item for each place of the matrix"

let matMake = lam kind. lam m. lam n. lam x.
  {m = m, n = n, arr = extArrMake kind (_checkedSize [m, n]) x}

let _inMat : all a. Mat a -> Int -> Int -> Int = lam a. lam i. lam j.
  if i < 0 || i >= a.m || j < 0 || j >= a.n then error "the index is outside the matrix"
  else i * a.n + j

let matGetExn : all a. Mat a -> Int -> Int -> a = lam a. lam i. lam j.
  extArrGetExn a.arr (_inMat a i j)

let matSetExn : all a. Mat a -> Int -> Int -> a -> () = lam a. lam i. lam j. lam x.
  extArrSetExn a.arr (_inMat a i j) x

-- A matrix's entries, checked against its sizes: a `Mat` is a plain record that anyone can write.
let _entries : all a. Mat a -> [a] = lam a. freeze (matFromArrExn a.m a.n a.arr).arr
let _matOf = lam m : Int. lam n : Int. lam entries. {m = m, n = n, arr = thaw entries}
let _matMap : all a. (a -> a) -> Mat a -> Mat a = lam f. lam a. _matOf a.m a.n (map f (_entries a))

let matCopy = lam a. _matMap identity a
let matElemExp = lam a. _matMap exp a
let matElemLog = lam a. _matMap log a
let matScale = lam factor. lam a. _matMap (mulf factor) a

let matTranspose : all a. Mat a -> Mat a = lam a. _matOf a.n a.m (transposed a.m a.n (_entries a))

let _matZipWith = lam f. lam a : Mat Float. lam b : Mat Float.
  if a.m == b.m && a.n == b.n then Right (_matOf a.m a.n (zipWith f (_entries a) (_entries b)))
  else Left (DimensionMismatch ())

let matAdd = lam a. lam b. _matZipWith addf a b
let matElemMul = lam a. lam b. _matZipWith mulf a b

let matMul = lam a : Mat Float. lam b : Mat Float.
  if a.n == b.m then Right (_matOf a.m b.n (product a.m a.n b.n (_entries a) (_entries b)))
  else Left (DimensionMismatch ())

let matExp = lam a : Mat Float.
  if a.m == a.n then Right (_matOf a.n a.n (exponential a.n (_entries a))) else Left (NotSquare ())

let _orFail = lam message. lam result. eitherEither (lam. error message) identity result
let matAddExn = lam a. lam b. _orFail "matAddExn: the shapes differ" (matAdd a b)
let matElemMulExn = lam a. lam b. _orFail "matElemMulExn: the shapes differ" (matElemMul a b)
let matMulExn = lam a. lam b. _orFail "matMulExn: the shapes do not fit" (matMul a b)
let matExpExn = lam a. _orFail "matExpExn: the matrix must be square" (matExp a)

utest
  let a = matMake extArrKindFloat64 1 2 3.0 in
  let copy = matCopy a in
  matSetExn a 0 1 4.0;
  (matGetExn copy 0 1, _entries (matMulExn (matTranspose a) a),
   _entries (matAddExn (matElemMulExn a a) (matScale 2.0 a)),
   map eitherIsLeft [matMul a a, matAdd a (matTranspose a), matExp a, matElemMul a a])
with (3.0, [9.0, 12.0, 12.0, 16.0], [15.0, 24.0], [true, true, true, false])

utest
  let a = matFromArrExn 2 2 (extArrOfSeq extArrKindFloat64 [0.0, 5.0, 0.0, 0.0]) in
  concat (_entries (matExpExn a)) (_entries (matElemLog (matElemExp a)))
with [1.0, 5.0, 0.0, 1.0, 0.0, 5.0, 0.0, 0.0] using eqSeq (eqfApprox 1e-14)
