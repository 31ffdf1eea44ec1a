-- Integers.
include "./bool.mc"

let maxi = lam a. lam b. if gti a b then a else b
let mini = lam a. lam b. if lti a b then a else b
let absi = lam a. if a < 0 then negi a else a
let succ = lam a. a + 1
let pred = lam a. a - 1
let isEven = lam a. modi a 2 == 0
let isOdd = lam a. not (isEven a)

-- Compares two Ints. Unlike `subi`, this cannot overflow.
let cmpi = lam a. lam b. if lti a b then -1 else if gti a b then 1 else 0

utest [maxi 2 -3, mini 2 -3, absi -4, succ 1, pred 1] with [2, -3, 4, 2, 0]
utest [isEven -2, isEven -3, isOdd -3] with [true, false, true]
utest [cmpi 1 5, cmpi 5 5, cmpi 5 1] with [-1, 0, 1]
