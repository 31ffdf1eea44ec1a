-- Brownian paths, each drawn only at the times that are asked for.
include "./avl.mc"
include "./special.mc"

-- The mean and standard deviation at time t, given the known points. It is 0 at one of those.
let _conditional = lam t : Float. lam known.
  recursive let search = lam tree. lam before : (Float, Float). lam after : (Float, Float).
    match tree with AvlNode node then
      if t == node.key then (node.value, 0.0)
      else if t < node.key then search node.left before (node.key, node.value)
      else search node.right (node.key, node.value) after
    else if after.0 == inf then (before.1, sqrt (t - before.0))
    else if before.0 == negf inf then (after.1, sqrt (after.0 - t))
    else
      let share = (t - before.0) / (after.0 - before.0) in
      (before.1 + share * (after.1 - before.1), sqrt (share * (after.0 - t)))
  in search known (negf inf, 0.0) (inf, 0.0)

let wienerPath : () -> Float -> Float = lam.
  let known = ref (avlNode (AvlEmpty ()) 0.0 0.0 (AvlEmpty ())) in
  lam t.
    require (absf t < inf) "Wiener: the time must be finite";
    require (tangentSize t == 0.0) "diff: a Wiener path has no derivative in time";
    match _conditional t (deref known) with (mean, sd) in
    if sd == 0.0 then mean else
    -- The draw is standard, so that a sampler can move one point and carry its neighbours along.
    let value = mean + sd * assume (Gaussian 0.0 1.0) in
    modref known (avlInsertWith cmpf (lam old. lam. old) t value (deref known));
    value
