include "../choices.mc"

let dirichletByLogarithms = lam shapes.
  let logs = map logStandardGamma shapes in
  let top = largestOf logs in
  normalised (map (lam x. atLeast smallestNormal (exp (x - top))) logs)

let dirichletFamily = {
  check = lam shapes.
    let worst = foldl (lam worst. lam a. if isPositive a then worst else a) 1.0 shapes in
    requireOf [(0, worst)] (length shapes > 0 && isPositive worst)
      "Dirichlet: there must be at least one concentration, and all positive and finite",
  sample = lam shapes.
    let gammas = map standardGamma shapes in
    let total = sumOf gammas in
    let point =
      if itemAt shapes 0 >= 1.0 || total > safeGammaTotal then map (mulf (1.0 / total)) gammas
      else
        -- The copy keeps a known length known.
        let redrawn = outlined dirichletByLogarithms shapes in
        create (length shapes) (itemAt redrawn) in
    remember point 1.0;
    point,
  logDensity = lam shapes. lam point.
    let sum = sumOf point in
    let least = foldl minf inf point in
    if length point != length shapes || least < 0.0 || absf (sum - 1.0) > 1e-8 then impossible else
    let sumTerms = lam term.
      sumOver (length point) (lam i. term (itemAt shapes i) (itemAt point i)) in
    let total = sumOf shapes in
    if isModest total || least == 0.0 then
      let plain = logGammaOf total + sumTerms (lam a. lam x. timesLog (a - 1.0) x - logGammaOf a) in
      -- Where one zero makes the density infinite and another makes it zero, it is zero.
      if isNaN plain && sum > 0.0 then impossible else plain
    else
      sumTerms (lam a. lam x. logPoissonTerm a (total * x) + log a - log x) -
      logPoissonTerm total total - log total,
  mean = normalised,
  fromChoices = lam choose. lam shapes.
    -- Stick-breaking: each part takes a Beta share of what the earlier ones left.
    let last = length shapes - 1 in
    let onward = sumsOnward shapes in
    -- Apart, so that they are constants where the shapes are.
    let logBetas = create last (lam i. logBetaOf (itemAt shapes i) (itemAt onward (i + 1))) in
    let logits = create last (lam i.
      chooseLogitGiven choose (itemAt shapes i) (itemAt onward (i + 1)) (itemAt logBetas i)) in
    -- Only the running product waits for the step before, so the other loops can vectorise.
    let passed = map (lam u. logistic (negf u)) logits in
    let left = loop last [1.0] (lam left. lam i. snoc left (itemAt left i * itemAt passed i)) in
    let taken = map logistic logits in
    create (length shapes) (lam i.
      atLeast smallestNormal (itemAt left i * (if i < last then itemAt taken i else 1.0)))
}

let family = dirichletFamily
