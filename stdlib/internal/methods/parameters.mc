-- A model's parameters under `smc-nested`, whose coordinates come with each filter's draw.
include "../driver/streams.mc"

let fieldAt = lam name. abi (concat "draw." name)

let coordinate = lam draw. lam logDensity.
  let row = own "draw" in
  let field = lam name. peekFloat row (fieldAt name) in
  -- The first draws only count the coordinates, and have no room for them.
  let isHeld = field "used" < field "room" in
  let offset = fieldAt "coordinates" + 8 * floorfi (field "used") in
  (if field "used" == 0.0 then startStream (peek row (fieldAt "key")); () else ());
  let u = if isHeld && field "fromPrior" == 0.0 then peekFloat row offset else draw () in
  pokeFloat row (fieldAt "used") (field "used" + 1.0);
  (if isHeld == false then () else
   pokeFloat row offset u;
   pokeFloat row (fieldAt "logPrior") (field "logPrior" + logDensity u));
  u

let parameter = {real = coordinate}

-- For a draw in a function that particles call too.
let parameterOrDraw =
  {real = lam draw. lam logDensity. if own "draw" == 0 then draw () else coordinate draw logDensity}
