include "../choices.mc"

let drawStudentT = lam df. lam location. lam scale.
  let spread = scale * sqrt (0.5 * df) / sqrt (standardGamma (0.5 * df)) in
  finiteDraw "StudentT: the location and scale must be finite"
    (location + spread * standardGaussian ())

let studentTLogDensity = lam df. lam location. lam scale. lam x.
  let width = atLeast 5e-324 (scale * sqrt df) in
  logRising (0.5 * df) 0.5 - (log width + 0.5 * log halfTurn) -
  0.5 * (df + 1.0) * logOnePlusSquare (x - location) width

let studentTFamily = {
  check = lam df. lam location : Float. lam scale.
    requireOf [(0, df), (2, scale)] (isPositive df && scale > 0.0)
      "StudentT: the degrees of freedom and the scale must be positive and finite",
  sample = drawStudentT,
  logDensity = studentTLogDensity,
  mean = lam df. lam location. lam scale : Float. if df > 1.0 then location else nan,
  fromChoices = lam choose. lam df. lam location. lam scale.
    choose.located location scale (lam. drawStudentT df location scale) (studentTLogDensity df)
}

let family = studentTFamily
