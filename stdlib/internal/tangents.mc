-- What `diff` and `corepl/gradients/forward.py` need at run time.
include "./machine.mc"
include "../seq.mc"

-- `diff`, given `perturb` for a whole argument and `tangentOf` for a whole result.
let derivativeAlong = lam perturbAll. lam tangentsOf. lam f. lam x. lam v.
  beginDiff ();
  let tangents = tangentsOf (f (perturbAll x v)) in
  endDiff ();
  tangents

let perturbItems = lam perturbItem. lam xs. lam vs.
  if length vs < length xs then error "diff: a sequence in the direction is shorter than in the point"
  else create (length xs) (lam i. perturbItem (itemAt xs i) (itemAt vs i))

let requireNoTangent = lam message. lam tangent.
  if happensToEqual tangent 0.0 then () else error message

-- `make cell`, or what that gave before: the ref `made` holds each cell so far with its shadow.
let shadowOfCell = lam isSame. lam made. lam make. lam cell.
  match find (lam pair. isSame pair.0 cell) (deref made) with Some pair then pair.1 else
  let shadow = make cell in
  modref made (snoc (deref made) (cell, shadow));
  shadow

-- Buffers have no test of identity.
let sameBuffer : all a. Buffer a -> Buffer a -> Bool = lam. lam.
  error "diff: the function writes to tensors from outside it that may be one; copy them inside it"
