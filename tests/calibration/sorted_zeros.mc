-- Eggs in 300 hosts, some of them immune, listed from fewest to most. A filter has decided that
-- nearly all are immune before it meets the first egg.
external eggs : [Int]
mexpr
let immune = assume (Beta 1.0 1.0) in
let burden = assume (Gamma 2.0 2.0) in
iter (lam count.
  if assume (Bernoulli immune) then weight (if count == 0 then 0.0 else negf inf)
  else observe count (Poisson burden)) eggs;
{immune = immune, burden = burden}
