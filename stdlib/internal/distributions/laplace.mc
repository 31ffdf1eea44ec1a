include "../random.mc"

let laplaceFamily = {
  check = lam location : Float. lam scale.
    require (scale > 0.0) "Laplace: the scale must be positive",
  sample = lam location. lam scale.
    finiteDraw "Laplace: the location and scale must be finite"
      (location + scale * log (unitUniform () / unitUniform ())),
  logDensity = lam location. lam scale. lam x.
    negf (scaledSize (x - location) scale + (log scale + log 2.0)),
  mean = lam location : Float. lam scale : Float. location
}

let family = laplaceFamily
