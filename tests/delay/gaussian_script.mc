-- Builds any linear Gaussian model from data. With `scaled`, all variances share an unknown factor.
-- A step makes a node, observes a value, draws a node, or draws a new value.
external scaled : Bool
external steps : [{action : Int, parents : [Int], slopes : [Float], sd : Float, value : Float}]

let needed = lam x. pow x 1.0

let play = lam unit.
  (foldl (lam state : ([Float], [Float]). lam step.
    match state with (nodes, drawn) in
    let add = lam sum. lam parent. lam slope. sum + slope * get nodes parent in
    let law = Gaussian (foldl2 add 0.5 step.parents step.slopes) (unit * step.sd) in
    if step.action == 0 then (snoc nodes (assume law), drawn)
    else if step.action == 1 then observe step.value law; resample; state
    else if step.action == 2 then (nodes, snoc drawn (needed (get nodes (head step.parents))))
    else (nodes, snoc drawn (needed (assume law))))
  ([], []) steps).1

mexpr
if scaled then play (sqrt (assume (InverseGamma 3.0 2.0))) else play 1.0
