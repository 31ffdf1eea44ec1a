include "../random.mc"

let gaussianFamily = {
  check = lam mean : Float. lam sd.
    require (sd > 0.0) "Gaussian: the standard deviation must be positive",
  sample = lam mean. lam sd.
    finiteDraw "Gaussian: the mean and standard deviation must be finite"
      (mean + sd * standardGaussian ()),
  logDensity = lam mean. lam sd. lam x.
    let residual = x - mean in
    let exponent =
      if isConstant sd && sd > 1e-100 && sd < 1e100 then residual * residual * (-0.5 / (sd * sd))
      else let z = scaledSize residual sd in -0.5 * (z * z) in
    exponent - (log sd + logSqrtTwoPi),
  mean = lam mean : Float. lam sd : Float. mean
}

let family = gaussianFamily
