-- Carriage of a germ among 50 residents for two years, as a chain-binomial SIS model. A weekly swab
-- finds each carrier with chance 0.7, so a run with fewer carriers than positives dies.
external positives : [Int]

let residents = 50

mexpr
let transmission = assume (Exponential 0.1) in
let clearance = assume (Beta 1.0 1.0) in
let carriers = foldl (lam carriers. lam found.
  let force = transmission * int2float carriers / int2float residents in
  let gained = assume (Binomial (residents - carriers) (1.0 - exp (negf force))) in
  let cleared = assume (Binomial carriers clearance) in
  let carriers = carriers + gained - cleared in
  observe found (Binomial carriers 0.7);
  carriers) 3 positives in
{transmission = transmission, clearance = clearance, carriers = carriers}
