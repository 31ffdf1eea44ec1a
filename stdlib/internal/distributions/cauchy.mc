include "../choices.mc"

let drawCauchy = lam location. lam scale.
  finiteDraw "Cauchy: the location and scale must be finite"
    (location + scale * tan (halfTurn * (unitUniform () - 0.5)))

let cauchyLogDensity = lam location. lam scale. lam x.
  negf ((log scale + log halfTurn) + logOnePlusSquare (x - location) scale)

let cauchyFamily = {
  check = lam location : Float. lam scale.
    requireOf [(1, scale)] (scale > 0.0) "Cauchy: the scale must be positive",
  sample = drawCauchy,
  logDensity = cauchyLogDensity,
  mean = lam location : Float. lam scale : Float. nan,
  fromChoices = lam choose. lam location. lam scale.
    choose.located location scale (lam. drawCauchy location scale) cauchyLogDensity
}

let family = cauchyFamily
