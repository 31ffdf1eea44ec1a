-- Tracks a ship of nearly constant velocity from noisy bearings taken at the origin.
external bearings : [Float]

mexpr
let start = {
  x = assume (Gaussian 20.0 1.0), y = assume (Gaussian 0.0 1.0),
  dx = assume (Gaussian 0.2 0.05), dy = assume (Gaussian 0.1 0.05)} in
foldl (lam ship. lam bearing.
  let dx = assume (Gaussian ship.dx 0.01) in
  let dy = assume (Gaussian ship.dy 0.01) in
  let ship = {x = ship.x + dx, y = ship.y + dy, dx = dx, dy = dy} in
  observe bearing (Gaussian (atan2 ship.y ship.x) 0.05);
  resample;
  ship) start bearings
