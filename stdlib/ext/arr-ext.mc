-- Mutable arrays. Each particle has its own copy.
include "../common.mc"
include "../internal/machine.mc"

type Arr a = Buffer a

let arrCreate : all a. Int -> (Int -> a) -> Arr a = lam n. lam f. thaw (create n f)
let arrMake = lam n. lam x. arrCreate n (lam. x)
let arrLength : all a. Arr a -> Int = bufferLength

let _inArray = lam a. lam i.
  if i < 0 || i >= arrLength a then error "the index is outside the array" else i

let arrGetExn = lam a. lam i. bufferGet a (_inArray a i)
let arrSetExn = lam a. lam i. lam x. bufferSet a (_inArray a i) x

-- A copy of part of the array.
let arrSub = lam a. lam start. lam count.
  if start < 0 || count < 0 || count > arrLength a - start
  then error "arrSub: the range is outside the array"
  else arrCreate count (lam i. bufferGet a (start + i))

-- Arrays with a kind, which only fixes the type of the items: every Float is held in 64 bits.
type ExtArr a = Arr a
type ExtArrKind a
con FloatKind : () -> ExtArrKind Float
con IntKind : () -> ExtArrKind Int

let extArrKindFloat64 = FloatKind ()
let extArrKindFloat32 = FloatKind ()
let extArrKindInt = IntKind ()

let extArrOfSeq : all a. ExtArrKind a -> [a] -> ExtArr a = lam. thaw
let extArrMake = lam kind. lam n. lam x. extArrOfSeq kind (make n x)
let extArrToSeq : all a. ExtArr a -> [a] = freeze
let extArrCopy = lam a. thaw (freeze a)
let extArrLength = arrLength
let extArrGetExn = arrGetExn
let extArrSetExn = arrSetExn

utest
  let a = arrCreate 4 (muli 2) in
  let part = arrSub a 1 2 in
  arrSetExn a 1 9;
  (arrGetExn a 1, arrGetExn part 0, arrLength part, arrGetExn (arrMake 2 "x") 1)
with (9, 2, 2, "x")

utest
  let a = extArrMake extArrKindFloat64 2 0.5 in
  let copy = extArrCopy a in
  extArrSetExn a 0 1.5;
  (extArrToSeq a, extArrToSeq copy, extArrGetExn (extArrOfSeq extArrKindInt [4, 5]) 1)
with ([1.5, 0.5], [0.5, 0.5], 5)
