-- Vectors of weights, which need not sum to 1.
include "./random.mc"

-- NaN unless the weights are finite and none is negative. A long vector is summed only once.
let totalWeight = lam weights.
  let known = recall weights in
  if not (isNaN known) then known else
  let sum = sumOver (length weights) (lam i.
    let w = itemAt weights i in if w < 0.0 then mistaken else w) in
  let total = if sum == inf then nan else sum in
  remember weights total;
  total

let indexLogDensity = lam weights. lam k.
  if k < 0 || k >= length weights then impossible else log (itemAt weights k / totalWeight weights)

let drawIndex = lam weights.
  let last = length weights - 1 in
  let u = unitUniform () * totalWeight weights in
  if isConstant last && last < 16 then
    -- Counting the partial sums below u takes no branch.
    (loop last (0, 0.0) (lam state : (Int, Float). lam i.
      let sum = if i == 0 then itemAt weights 0 else state.1 + itemAt weights i in
      (state.0 + (if sum <= u then 1 else 0), sum))).0
  else
    recursive let search = lam i. lam before.
      let sum = before + itemAt weights i in
      if sum <= u && i < last then search (i + 1) sum else i
    in search 0 0.0

let chooseIndex = lam choose. lam weights.
  choose.label (lam. drawIndex weights) (indexLogDensity weights)
