-- A draw from each family, and a weight that depends on them all but changes nothing.
mexpr
let draws = {
  beta = assume (Beta 0.3 2.0),
  cauchy = atan (assume (Cauchy 0.0 1.0)),
  chi2 = assume (Chi2 3),
  dirichlet = get (assume (Dirichlet [0.5, 2.0, 1.5])) 1,
  exponential = assume (Exponential 4.0),
  gamma = assume (Gamma 0.5 3.0),
  inverseGamma = assume (InverseGamma 6.0 2.0),
  laplace = assume (Laplace 1.0 2.0),
  logNormal = assume (LogNormal 0.5 0.4),
  lomax = assume (Lomax 7.0 3.0),
  product = foldl mulf 1.0 (assume (MultivariateGaussian [1.0, 2.0] [[1.0, 0.6], [0.6, 2.0]])),
  reciprocal = assume (Reciprocal 1.0 5.0),
  studentT = assume (StudentT 8.0 1.0 2.0),
  uniform = assume (Uniform 2.0 6.0),
  multinomial = get (assume (Multinomial 5 [0.2, 0.8])) 0,
  empirical = assume (Empirical [(0.0, 1.0), (log 3.0, 5.0)])
} in
weight (if length (make (floorfi draws.uniform) draws) > 0 then -1.0 else 0.0);
draws
