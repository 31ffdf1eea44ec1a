-- Laws on a range of Ints.
include "./chances.mc"
include "../distributions/bernoulli.mc"
include "../distributions/categorical.mc"

-- A law on `count` Ints from `low` on. With no weights it is uniform. The weights are plain
-- numbers, unless they `areChances`.
type Row = {low : Int, count : Int, weights : [Float], total : Float, areChances : Bool}

let _weightedRow = lam weights. lam total.
  {low = 0, count = length weights, weights = weights, total = total, areChances = false}

-- Checking the total is as good as checking the weights, and saves finding it twice.
let categoricalRow = lam weights.
  let total = totalWeight weights in
  (if total > 0.0 then () else categoricalFamily.check [total]);
  _weightedRow weights total

let bernoulliRow = lam p.
  if isLinked p then linkedCheck p; _weightedRow [linkedValue p false, linkedValue p true] 1.0
  else bernoulliFamily.check p; _weightedRow [1.0 - p, p] 1.0

let uniformRow = lam low. lam high.
  {_weightedRow [] (int2float (high - low) + 1.0) with low = low, count = high - low + 1}

let certainRow = lam value. uniformRow value value

let rangeRow = lam low. lam high. lam logMass.
  let chances = create (high - low + 1) (lam i. chanceOfLog (logMass (low + i))) in
  {_weightedRow chances 1.0 with low = low, areChances = true}

let truthRow = lam logMass. rangeRow 0 1 (lam k. logMass (k == 1))

let weightIn = lam row : Row. lam i. if null row.weights then 1.0 else itemAt row.weights i

let chanceIn = lam row : Row. lam i.
  if i < 0 || i >= row.count then 0.0
  else if row.areChances then weightIn row i
  else shareOf (weightIn row i) row.total

let fitsIn = lam limit. lam row : Row. row.count > 0 && int2float row.count <= limit

-- The least value of the rows that matter, and the one past their greatest.
let spanOf = lam rows : [Row]. lam matters.
  loop (length rows) (inf, impossible) (lam range : (Float, Float). lam k.
    let row = itemAt rows k in
    if !(matters k) then range
    else if row.count <= 0 || absf (int2float row.low) > 1e15 then (impossible, inf)
    else (atMost range.0 (int2float row.low), atLeast range.1 (int2float row.low + int2float row.count)))
