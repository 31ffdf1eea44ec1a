-- One change in a yearly rate, fitted to counts that rise and later fall. Either turn could be it.
-- Once the rates are integrated out, likelihood weighting is enough.
external accidents : [Int]
mexpr
let year = assume (UniformDiscrete 1 (length accidents - 1)) in
let early = assume (Gamma 1.0 10.0) in
let late = assume (Gamma 1.0 10.0) in
iteri (lam t. lam count. observe count (Poisson (if t < year then early else late))) accidents;
{year = year, early = early}
