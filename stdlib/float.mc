-- Floating-point numbers.
include "./bool.mc"

let inf = divf 1.0 0.0
let nan = subf inf inf
let isNaN = lam x. neqf x x
let maxf = lam a. lam b. if gtf a b || isNaN a then a else b
let minf = lam a. lam b. if ltf a b || isNaN a then a else b
let cmpf = lam a. lam b. if ltf a b then -1 else if gtf a b then 1 else 0
let eqfApprox = lam tolerance. lam a. lam b. eqf a b || absf (a - b) <= tolerance

utest [maxf 1.0 2.0, minf 1.0 2.0, minf inf 3.0] with [2.0, 1.0, 3.0]
utest map isNaN [maxf nan 1.0, maxf 1.0 nan, minf nan 1.0, minf 1.0 nan, inf]
with [true, true, true, true, false]
utest [cmpf 1.0 2.0, cmpf 2.0 2.0, cmpf inf 2.0] with [-1, 0, 1]
utest [eqfApprox 0.5 1.0 1.5, eqfApprox 0.5 1.0 1.6] with [true, false]
