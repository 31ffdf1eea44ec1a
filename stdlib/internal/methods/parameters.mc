-- A model's parameters under `smc-nested`, whose coordinates come with each filter's draw.
include "../raw.mc"

let parameter = lam draw. lam logDensity.
  let row = own "draw" in
  let field = lam name. peekFloat row (abi (concat "draw." name)) in
  let setField = lam name. lam value. pokeFloat row (abi (concat "draw." name)) value in
  -- Particles may call the same function later. And the first draw, which counts, has no room.
  let index = if row == 0 then 0.0 else field "used" in
  let isHeld = row != 0 && index < field "room" in
  let offset = abi "draw.coordinates" + 8 * floorfi index in
  let u = if isHeld && field "fromPrior" == 0.0 then peekFloat row offset else draw () in
  (if row != 0 then setField "used" (index + 1.0) else ());
  (if isHeld then pokeFloat row offset u; setField "logPrior" (field "logPrior" + logDensity u) else ());
  u
