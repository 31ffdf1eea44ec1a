-- The number of fish in a pond, from the catches of six passes that keep what they catch.
external most : Int
external catches : [Int]
mexpr
let fish = assume (UniformDiscrete 0 most) in
let chance = assume (Beta 1.0 1.0) in
recursive let pass = lam left. lam catches.
  switch catches
  case [] then ()
  case [caught] ++ later then
    observe caught (Binomial left chance);
    if caught > left then () else pass (left - caught) later
  end in
pass fish catches;
{fish = fish, chance = chance}
