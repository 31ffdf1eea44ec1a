-- The exponential of Gaussian mu sigma.
include "./gaussian.mc"

let logNormalFamily = {
  check = lam mu : Float. lam sigma.
    requireOf [(1, sigma)] (sigma > 0.0) "LogNormal: sigma must be positive",
  sample = lam mu. lam sigma.
    exp (finiteDraw "LogNormal: mu and sigma must be finite" (mu + sigma * standardGaussian ())),
  logDensity = lam mu. lam sigma. lam x.
    if x <= 0.0 then impossible
    else let y = log x in gaussianFamily.logDensity mu sigma y - y,
  mean = lam mu. lam sigma. exp (mu + 0.5 * sigma * sigma),
  fromChoices = lam choose. lam mu. lam sigma.
    positive (gaussianFamily.fromChoices choose mu sigma)
}

let family = logNormalFamily
