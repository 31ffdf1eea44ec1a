-- Other families as scalar Gaussians.
include "../distributions/log_normal.mc"
include "../distributions/multivariate_gaussian.mc"

let observeLogarithm = lam mu. lam sigma. lam x.
  logNormalFamily.check mu sigma;
  if x <= 0.0 then weight impossible else
  let y = log x in observe y (Gaussian mu sigma); weight (negf y)

-- A multivariate Gaussian as each entry given those before it. `entry i distribution` is the value
-- of entry i.
let byEntries = lam mean. lam covariance. lam entry.
  let rows = cholesky covariance in
  (loop (length mean) ([], []) (lam state : ([Float], [Float]). lam i.
    match state with (values, noise) in
    let row = itemAt rows i in
    let centre = loop i (itemAt mean i) (lam sum. lam j. sum + itemAt row j * itemAt noise j) in
    let value = entry i (Gaussian centre (itemAt row i)) in
    (snoc values value, snoc noise ((value - centre) / itemAt row i)))).0

let assumeByEntries = lam mean. lam covariance.
  multivariateGaussianFamily.check mean covariance;
  byEntries mean covariance (lam. lam distribution. assume distribution)

let observeByEntries = lam mean. lam covariance. lam x.
  multivariateGaussianFamily.check mean covariance;
  if length x != length mean then weight impossible else
  byEntries mean covariance (lam i. lam distribution.
    observe (itemAt x i) distribution; itemAt x i);
  ()
