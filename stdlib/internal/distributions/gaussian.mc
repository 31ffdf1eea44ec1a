include "../choices.mc"

let drawGaussian = lam mean. lam sd.
  finiteDraw "Gaussian: the mean and standard deviation must be finite"
    (mean + sd * standardGaussian ())

let gaussianLogDensity = lam mean. lam sd. lam x.
  let residual = x - mean in
  let exponent =
    if isConstant sd && sd > 1e-100 && sd < 1e100 then residual * residual * (-0.5 / (sd * sd))
    else let z = scaledSize residual sd in -0.5 * (z * z) in
  exponent - (log sd + logSqrtTwoPi)

let gaussianFamily = {
  check = lam mean : Float. lam sd.
    requireOf [(1, sd)] (sd > 0.0) "Gaussian: the standard deviation must be positive",
  sample = drawGaussian,
  logDensity = gaussianLogDensity,
  mean = lam mean : Float. lam sd : Float. mean,
  fromChoices = lam choose. lam mean. lam sd.
    choose.located mean sd (lam. drawGaussian mean sd) gaussianLogDensity
}

let family = gaussianFamily
