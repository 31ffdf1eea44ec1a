include "../choices.mc"

let drawLaplace = lam location. lam scale.
  finiteDraw "Laplace: the location and scale must be finite"
    (location + scale * log (unitUniform () / unitUniform ()))

let laplaceLogDensity = lam location. lam scale. lam x.
  negf (scaledSize (x - location) scale + (log scale + log 2.0))

let laplaceFamily = {
  check = lam location : Float. lam scale.
    requireOf [(1, scale)] (scale > 0.0) "Laplace: the scale must be positive",
  sample = drawLaplace,
  logDensity = laplaceLogDensity,
  mean = lam location : Float. lam scale : Float. location,
  fromChoices = lam choose. lam location. lam scale.
    choose.located location scale (lam. drawLaplace location scale) laplaceLogDensity
}

let family = laplaceFamily
