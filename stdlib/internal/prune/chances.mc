-- Probabilities that cannot underflow.
--
-- A chance of at least `tiny` is itself. A smaller one p is held as 1e-290 / -log p, which plain
-- arithmetic cannot tell from nothing. So a plain sum of products is right if it comes to `tiny`
-- or more, and only the rare smaller ones need logarithms.
include "../dense.mc"

let tiny = 1e-250

let chanceOfLog = lam l. if l > -575.0 then exp l else -1e-290 / l
let logOfChance = lam p. if p > 1e-270 then log p else -1e-290 / p

let _rareTimes = outlined (lam p. lam q.
  if p == 0.0 || q == 0.0 then 0.0 else chanceOfLog (logOfChance p + logOfChance q))

let _rareOver = outlined (lam p. lam q.
  if p == 0.0 then 0.0 else chanceOfLog (logOfChance p - logOfChance q))

let _rarePlus = outlined (lam p : Float. lam q.
  if p == 0.0 || q == 0.0 then p + q else
  let larger = logOfChance (atLeast p q) in
  chanceOfLog (larger + log1p (exp (logOfChance (atMost p q) - larger))))

let _rareShare = outlined (lam w. lam total.
  if w == 0.0 then 0.0 else chanceOfLog (log w - log total))

let chanceTimes = lam p : Float. lam q. if p * q >= tiny then p * q else _rareTimes p q
let chancePlus = lam p : Float. lam q. if p + q >= tiny then p + q else _rarePlus p q

-- p / q, for p <= q. It is 0 if p is.
let chanceOver = lam p. lam q. if p >= tiny then p / q else _rareOver p q

-- The chance that a plain weight stands for.
let shareOf = lam w : Float. lam total. if w / total >= tiny then w / total else _rareShare w total

let chanceSum = lam count. lam term. loop count 0.0 (lam sum. lam i. chancePlus sum (term i))

-- What to take from log-weights so that none is above 0.
let scaleOf = lam logs.
  let top = foldl atLeast impossible logs in if top > impossible then top else 0.0

-- A log-weight that is NaN or infinite stops the run, as it would without pruning.
let checkedLog = lam w. if w < inf then w else weight w; impossible

utest logOfChance (chanceTimes (chanceOfLog -500.0) (chanceOfLog -9000.0)) with -9500.0
using eqfApprox 1e-11
utest chanceOver (chanceOfLog -800.0) (chancePlus (chanceOfLog -800.0) (chanceOfLog -800.0)) with 0.5
using eqfApprox 1e-12
