-- Cells that divide and die, simulated event by event. A run lives only if it hits each day's
-- count exactly.
external census : [Int]
mexpr
let birth = assume (Uniform 0.0 1.0) in
let death = assume (Uniform 0.0 1.0) in
recursive let simulate = lam cells. lam time.
  if cells == 0 then 0 else
  let wait = assume (Exponential (int2float cells * (birth + death))) in
  if wait > time then cells
  else if assume (Bernoulli (birth / (birth + death))) then simulate (cells + 1) (time - wait)
  else simulate (cells - 1) (time - wait) in
iter2 (lam today. lam tomorrow.
  (if simulate today 1.0 == tomorrow then () else weight (negf inf));
  resample) census (tail census);
{birth = birth, death = death}
