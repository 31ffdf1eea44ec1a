-- Short loops written out however much code they make, since a cell that a loop picks at run time
-- cannot be kept in registers.
include "./machine.mc"

-- `loop` for a constant count of at most 16.
let unrolled = lam count. lam initial. lam step.
  let one = lam i. lam state. if i < count then step state i else state in
  let four = lam i. lam state. one (i + 3) (one (i + 2) (one (i + 1) (one i state))) in
  four 12 (four 8 (four 4 (four 0 initial)))

let _isFew = lam count. isConstant count && count <= 16

-- These three take any count.
let loopUnrolled = lam count. lam initial. lam step.
  if _isFew count then unrolled count initial step else loop count initial step

let createUnrolled = lam count. lam item.
  if _isFew count then unrolled count [] (lam items. lam i. snoc items (item i)) else create count item

let mapUnrolled = lam f. lam xs. createUnrolled (length xs) (lam i. f (itemAt xs i))
