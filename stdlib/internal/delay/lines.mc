-- Affine functions of one Gaussian variable, whatever its cell holds.
include "./deviations.mc"

type Line law = {cell : Ref law, slope : Float, offset : Float}

let line = lam cell. lam slope : Float. lam offset : Float.
  {cell = cell, slope = slope, offset = offset}

let bare : all law. Line law -> Line law = lam x. line x.cell 1.0 0.0
let plus : all law. Line law -> Float -> Line law = lam x. lam c. {x with offset = x.offset + c}
let minus = lam x. lam c. plus x (negf c)

let _scaled : all law. (Float -> Float -> Float) -> Line law -> Float -> Line law =
  lam operation. lam x. lam c. line x.cell (operation x.slope c) (scaledBy operation x.offset c)

let times = lam x. _scaled mulf x
let over = lam x. _scaled divf x
let negated = lam x. times x -1.0
let subtractedFrom = lam x. lam c. plus (negated x) c

-- The sum of two functions of the same variable.
let sum : all law. Line law -> Line law -> Line law = lam x. lam y.
  line x.cell (x.slope + y.slope) (x.offset + y.offset)

let difference = lam x. lam y. sum x (negated y)

-- Observes or draws a child of `x`, whose variable has these moments. `learn` takes its new ones.
let childOfLine : all law. Line law -> (Float, Float) -> (Dist Float -> Float) -> Float ->
                           (Float -> Float -> ()) -> Float =
  lam x. lam moments. lam from. lam sd. lam learn.
    match moments with (mean, ownSd) in
    let expected = x.slope * mean + x.offset in
    gaussianFamily.check expected sd;
    let learnt = learning x.slope ownSd sd in
    let y = from (predictive expected learnt.total) in
    learn (learnt.kept * mean + learnt.gain * (y - x.offset)) learnt.sd;
    y
