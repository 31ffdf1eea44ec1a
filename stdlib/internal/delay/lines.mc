-- Affine functions of one Gaussian variable, whatever its cell holds.
include "./deviations.mc"

type Line cell = {cell : cell, slope : Float, offset : Float}

let line = lam cell. lam slope : Float. lam offset : Float.
  {cell = cell, slope = slope, offset = offset}

let bare : all cell. Line cell -> Line cell = lam x. line x.cell 1.0 0.0
let plus : all cell. Line cell -> Float -> Line cell = lam x. lam c. {x with offset = x.offset + c}
let minus = lam x. lam c. plus x (negf c)

let _scaled : all cell. (Float -> Float -> Float) -> Line cell -> Float -> Line cell =
  lam operation. lam x. lam c. line x.cell (operation x.slope c) (scaledBy operation x.offset c)

let times = lam x. _scaled mulf x
let over = lam x. _scaled divf x
let negated = lam x. times x -1.0
let subtractedFrom = lam x. lam c. plus (negated x) c

-- The sum of two functions of the same variable.
let sum : all cell. Line cell -> Line cell -> Line cell = lam x. lam y.
  line x.cell (x.slope + y.slope) (x.offset + y.offset)

let difference = lam x. lam y. sum x (negated y)

-- Observes or draws a child of `x`, whose variable has these moments. `around mean sd` is a value
-- of the predictive distribution, and `learn` takes the new moments.
let childOfLine : all cell. Line cell -> (Float, Float) -> (Float -> Float -> Float) ->
                           Float -> (Float -> Float -> ()) -> Float =
  lam x. lam moments. lam around. lam sd. lam learn.
    match moments with (mean, ownSd) in
    let expected = x.slope * mean + x.offset in
    gaussianFamily.check expected sd;
    let learnt = learning x.slope ownSd sd in
    let y = around expected learnt.total in
    learn (learnt.kept * mean + learnt.gain * (y - x.offset)) learnt.sd;
    y
