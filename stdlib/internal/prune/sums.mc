-- Sums over variables that need no network.
include "./rows.mc"

-- The log of the mean of e^f over a variable that nothing else uses.
let summedOut = lam row : Row. lam f.
  let share = lam i. if row.areChances then 1.0 else weightIn row i in
  let logs = create row.count (lam i.
    if weightIn row i == 0.0 then impossible
    else if row.areChances then f (row.low + i) + logOfChance (weightIn row i)
    else f (row.low + i)) in
  let scale = atMost largestFloat (scaleOf logs) in
  scale + log (sumOver row.count (lam i. share i * exp (itemAt logs i - scale)) / row.total)

-- The same, where the evidence is a probability. Only a sum that may underflow needs logarithms.
let summedPlainly = lam row : Row. lam probability.
  let sum = sumOver row.count (lam i.
    if weightIn row i == 0.0 then 0.0 else weightIn row i * probability (row.low + i)) in
  if sum >= tiny && sum >= tiny * row.total then log (sum / row.total)
  else outlined (lam. seldom (); summedOut row (lam value. log (probability value))) ()

-- The law of a hidden chain's state given the evidence so far, as the forward algorithm keeps it.
type Belief = {low : Int, chances : [Float]}

let certainly = lam value. {low = value, chances = [1.0]}
let beliefOf = lam row : Row. {low = row.low, chances = create row.count (chanceIn row)}
let drawFrom = lam belief : Belief. belief.low + outlined (lam p. assume (Categorical p)) belief.chances

-- The next state's law. Every row starts at 0.
let advanced = lam belief : Belief. lam rowAt : Int -> Row.
  let add = lam sums. lam i.
    let p = itemAt belief.chances i in
    if p == 0.0 then sums else
    let row = rowAt (belief.low + i) in
    create (if row.count > length sums then row.count else length sums) (lam state.
      chancePlus (if state < length sums then itemAt sums state else 0.0)
        (chanceTimes p (chanceIn row state))) in
  {low = 0, chances = loop (length belief.chances) [0.0] add}

let _padded = lam count. lam weights.
  if length weights == count then weights
  else outlined (lam. create count (lam j. if j < length weights then itemAt weights j else 0.0)) ()

let _mixture = lam parts : ([Float], [Row]).
  match parts with (chances, rows) in
  let count = foldl (lam most. lam row : Row. if row.count > most then row.count else most) 1 rows in
  let isPlain = foldl (lam so. lam row : Row. so && row.total > 1e-30 && row.total < 1e30) true rows in
  let zeros = create count (lam. 0.0) in
  -- Four rows at a time, and in no buffer, as each write to one would cost a gradient a slot.
  let sums = loop ((length rows + 3) / 4) zeros (lam sums. lam group.
    let four = create 4 (lam k.
      let i = 4 * group + k in
      if i >= length rows || itemAt chances i < tiny then (0.0, zeros) else
      let row : Row = itemAt rows i in
      (itemAt chances i / row.total, _padded count row.weights)) in
    create count (lam j. foldl (lam sum. lam part : (Float, [Float]). sum + part.0 * itemAt part.1 j)
      (itemAt sums j) four)) in
  create count (lam j.
    let sum = itemAt sums j in
    if isPlain && sum > 1e20 * tiny then sum else
    chanceSum (length rows) (lam i.
      if itemAt chances i == 0.0 then 0.0
      else chanceTimes (itemAt chances i) (chanceIn (itemAt rows i) j)))

-- `advanced` for many states, in plain arithmetic that runs in vector instructions. Only the sums
-- that are too small for it are found again.
let advancedWidely = lam belief : Belief. lam rowAt : Int -> Row.
  let rows = mapi (lam i. lam p. if p == 0.0 then categoricalRow [1.0] else rowAt (belief.low + i))
    belief.chances in
  {low = 0, chances = outlined _mixture (belief.chances, rows)}

-- Weights the particle by the mean of e^f. Impossible evidence changes no law, since a run may be
-- told to go on at weight zero.
let conditioned = lam belief : Belief. lam f.
  let logs = mapi (lam i. lam p. if p > 0.0 then checkedLog (f (belief.low + i)) else impossible)
    belief.chances in
  let scale = scaleOf logs in
  let weighted = mapi (lam i. lam p. chanceTimes p (chanceOfLog (itemAt logs i - scale))) belief.chances in
  let total = chanceSum (length weighted) (itemAt weighted) in
  weight (scale + logOfChance total);
  if total == 0.0 then belief else {belief with chances = map (lam p. chanceOver p total) weighted}
