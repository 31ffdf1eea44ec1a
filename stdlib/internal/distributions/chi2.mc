include "./gamma.mc"

let chi2Family = {
  check = lam k. require (k > 0) "Chi2: the degrees of freedom must be positive",
  sample = lam k. gammaFamily.sample (0.5 * int2float k) 2.0,
  logDensity = lam k. lam x. gammaFamily.logDensity (0.5 * int2float k) 2.0 x,
  mean = lam k. int2float k,
  fromChoices = lam choose. lam k. gammaFamily.fromChoices choose (0.5 * int2float k) 2.0
}

let family = chi2Family
