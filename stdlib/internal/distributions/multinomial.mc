include "../weights.mc"
include "./binomial.mc"

let multinomialFamily = {
  check = lam n. lam weights.
    require (n >= 0) "Multinomial: the number of trials must be at least 0";
    let total = totalWeight weights in
    requireOf [(1, total)] (total > 0.0)
      "Multinomial: the weights must be finite, none negative and at least one positive",
  sample = lam n. lam weights.
    let onward = sumsOnward weights in
    (loop (length weights) (n, []) (lam state : (Int, [Int]). lam i.
      match state with (left, counts) in
      let count = if left == 0 then 0 else drawBinomial left (itemAt weights i / itemAt onward i) in
      (left - count, snoc counts count))).1,
  logDensity = lam n. lam weights. lam counts.
    let unused = foldl (lam left. lam k. if k < 0 || k > left then -1 else left - k) n counts in
    if length counts != length weights || unused != 0 then impossible else
    let total = totalWeight weights in
    let sumTerms = lam term.
      sumOver (length counts) (lam i. term (itemAt counts i) (itemAt weights i / total)) in
    let trials = int2float n in
    if isModest trials
    then
      logFactorialOf n + sumTerms (lam k. lam p. timesLog (int2float k) p - logFactorialOf k)
    else
      sumTerms (lam k. lam p. logPoissonTerm (int2float k) (trials * p)) -
      logPoissonTerm trials trials,
  mean = lam n. lam weights.
    let scale = int2float n / totalWeight weights in map (mulf scale) weights,
  fromChoices = lam choose. lam n. lam weights.
    -- Count by count, so that they can move singly and survive a change of their total.
    let onward = sumsOnward weights in
    match loop (length weights - 1) (n, []) (lam state : (Int, [Int]). lam i.
      match state with (left, counts) in
      let share = if itemAt weights i == 0.0 then 0.0 else itemAt weights i / itemAt onward i in
      let count = binomialFamily.fromChoices choose left share in
      (left - count, snoc counts count))
    with (left, counts) in
    snoc counts left
}

let family = multinomialFamily
