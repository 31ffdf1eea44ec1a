include "../random.mc"

let cauchyFamily = {
  check = lam location : Float. lam scale.
    require (scale > 0.0) "Cauchy: the scale must be positive",
  sample = lam location. lam scale.
    finiteDraw "Cauchy: the location and scale must be finite"
      (location + scale * tan (halfTurn * (unitUniform () - 0.5))),
  logDensity = lam location. lam scale. lam x.
    negf ((log scale + log halfTurn) + logOnePlusSquare (x - location) scale),
  mean = lam location : Float. lam scale : Float. nan
}

let family = cauchyFamily
