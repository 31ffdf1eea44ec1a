-- A model's parameters under `smc-nested`, whose coordinates come with each filter's draw.
include "../raw.mc"

let fieldAt = lam name. abi (concat "draw." name)

-- The coordinate is always read from memory, so the compiler sees that particles share it.
let parameter = lam draw. lam logDensity.
  let row = own "draw" in
  let field = lam name. peekFloat row (fieldAt name) in
  -- The first draw only counts the coordinates, and has no room for them.
  let isHeld = field "used" < field "room" in
  let offset = if isHeld then fieldAt "coordinates" + 8 * floorfi (field "used") else fieldAt "spare" in
  (if isHeld && field "fromPrior" == 0.0 then () else pokeFloat row offset (draw ()));
  let u = peekFloat row offset in
  pokeFloat row (fieldAt "used") (field "used" + 1.0);
  (if isHeld then pokeFloat row (fieldAt "logPrior") (field "logPrior" + logDensity u) else ());
  u

-- For a draw in a function that particles call too.
let parameterOrDraw = lam draw. lam logDensity.
  if own "draw" == 0 then draw () else parameter draw logDensity
