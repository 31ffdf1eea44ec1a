-- Ricker's map in its chaotic range, with process noise and Poisson counts.
external counts : [Int]
mexpr
let growth = assume (Uniform 2.0 4.0) in
let shock = assume (Uniform 0.15 0.6) in
let year = lam size. lam count.
  let size = size * exp (growth - size + assume (Gaussian 0.0 shock)) in
  observe count (Poisson (10.0 * size));
  resample;
  size in
foldl year 1.0 counts;
{growth = growth, shock = shock}
