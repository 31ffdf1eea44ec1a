-- Spike-and-slab regression on eleven predictors. The first two are nearly the same, so either can
-- stand for the other. Only the slopes that are in the model are drawn.
external rows : [{x : [Float], y : Float}]

let dot = foldl2 (lam sum. lam a. lam b. sum + a * b) 0.0

mexpr
let slopes = map (lam.
  if assume (Bernoulli 0.3) then Some (assume (Gaussian 0.0 10.0)) else None ()) (head rows).x in
let noise = assume (Exponential 1.0) in
let effects = map (optionGetOr 0.0) slopes in
iter (lam row. observe row.y (Gaussian (dot effects row.x) noise)) rows;
{size = length (filter optionIsSome slopes), first = head effects, noise = noise}
