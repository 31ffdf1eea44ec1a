include "../choices.mc"

let exponentialFamily = {
  check = lam rate.
    requireOf [(0, rate)] (isPositive rate) "Exponential: the rate must be positive and finite",
  sample = lam rate. standardExponential () * (1.0 / rate),
  logDensity = lam rate. lam x.
    if isConstant x && x == 0.0 then log rate
    else if x < 0.0 then impossible
    else log rate - rate * x,
  mean = lam rate. 1.0 / rate,
  fromChoices = lam choose. lam rate. positive (chooseLogOfGamma choose 1.0 (negf (log rate)))
}

let family = exponentialFamily
