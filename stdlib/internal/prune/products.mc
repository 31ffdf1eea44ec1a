-- A weight as a plain factor times e^log. Probabilities multiply the factor, so that a table of
-- their products needs one logarithm for each entry.
include "./rows.mc"
include "../constructs.mc"

type Product = {factor : Float, log : Float}

let productOfLog = lam w. {factor = 1.0, log = w}
let zeroProduct = {factor = 0.0, log = 0.0}
let logOfProduct = lam w : Product. w.log + log w.factor
let isZero = lam w : Product. w.log == impossible || w.factor == 0.0

let _isModerate = lam factor. factor > 1e-290 && factor < 1e290

-- `log`, kept apart: else a table's loop would take these logarithms at every entry to save a
-- branch.
let _rareLog = outlined (lam x : Float. log x)

let timesExp = lam w : Product. lam l. {w with log = w.log + l}

let timesPlain = lam w : Product. lam p.
  let factor = w.factor * p in
  if (isConstant w.factor && w.factor == 1.0) || (p > 0.0 && _isModerate factor)
  then {w with factor = factor}
  else productOfLog (w.log + _rareLog w.factor + _rareLog p)

let _weightOf = lam row : Row. lam i. if i < 0 || i >= row.count then 0.0 else itemAt row.weights i

let timesMass = lam w. lam row : Row. lam value. timesPlain w (_weightOf row value / row.total)

let timesBernoulli = lam w. lam p. lam x.
  if isLinked p then linkedCheck p; timesPlain (timesExp w (linkedExponent p x)) (linkedFactor p x)
  else bernoulliFamily.check p; timesPlain w (if x then p else 1.0 - p)

let overMass = lam w : Product. lam row : Row. lam value.
  let factor = w.factor * (row.total / _weightOf row value) in
  if _isModerate factor then {w with factor = factor}
  else productOfLog (w.log + _rareLog w.factor + cancelling (_rareLog (_weightOf row value / row.total)))

-- Stops the run at a product that is NaN or infinite, as `checkedLog` does at a log-weight.
let checkedProduct = lam w : Product.
  if w.log + w.factor < inf && w.factor >= 0.0 then w
  else weight (w.log + _rareLog w.factor); zeroProduct

-- Chances, and the logarithm of the number that they were all divided by.
type Scaled = {chances : [Float], scale : Float}

-- Scales each of the `rows` of a table by itself; `scale` is the mean over them.
let _scaledByRows = lam rows. lam products.
  let logs = map logOfProduct products in
  let width = length logs / rows in
  let scales = create rows (lam row. scaleOf (slice logs (row * width) width)) in
  {chances = map chanceOfLog (mapi (lam k. lam w. w - itemAt scales (k / width)) logs),
   scale = foldl addf 0.0 scales / int2float rows}

-- Turns products into scaled chances. A table with only moderate factors needs no logarithms: it is
-- divided by a power of two. Their bits order factors as their values do, and let the loop
-- vectorise.
let scaled = lam rows. lam products : [Product].
  let found = foldl (lam found : (Int, Int). lam w : Product.
    let bits = floatBits (absf w.factor) in
    let isSmall = if bits == 0 then 0 else srli (bits - floatBits 1e-100) 63 in
    (if bits > found.0 then bits else found.0, ori found.1 (ori isSmall (floatBits (absf w.log)))))
    (floatBits 1.0, 0) products in
  if found.1 != 0 || found.0 > floatBits 1e100 then _scaledByRows rows products else
  let halvings = srli (found.0 - 1) 52 - 1022 in
  let share = bitsFloat (slli (1023 - halvings) 52) in
  -- Each logarithm is 0, but may have a derivative.
  let chances = map (lam w : Product. w.factor * share * (1.0 + w.log)) products in
  {chances = chances, scale = log 2.0 * int2float halvings}
