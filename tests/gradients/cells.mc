-- Cells that are made before a model begins.
include "ext/arr-ext.mc"

let outerCell = ref 0.5
let outerArray = arrMake 3 0.25
let outerTable = arrCreate 30 int2float
let outerAliased = ref 0.1
let outerAliases = make 20 outerAliased
let filled = iter (lam i. arrSetExn outerArray (i % 3) (arrGetExn outerTable i)) (range 0 30 1)
