-- Multiplies plates by a table of chances, and keeps them a tree.
--
-- The table has a row for each code, or just one if there are no codes. A row has an entry for each
-- joint state of the plates, of which the last changes fastest. The plates are free.
include "./links.mc"

let sizeOf = outlined (lam plate : Plate.
  match deref plate.cell with Attached link then length link.tie.below else stateCount (blockOf plate))

let lowOf = lam plate : Plate.
  match deref plate.cell with Attached link then link.low else (blockOf plate).low

let sizesOf = lam plates. map sizeOf plates
let productOf = lam sizes. foldl muli 1 sizes
let strideOf = lam sizes. lam j. productOf (slice sizes (j + 1) (length sizes - j - 1))

let areOnes = lam chances.
  !(exists (length chances) (lam k. !(happensToEqual (itemAt chances k) 1.0)))

-- Multiplies one plate or two by a table.
let multiplyFew = outlined (lam plates : [Plate]. lam codes : [Int]. lam chances.
  let plate = itemAt plates 0 in
  if areOnes chances then 0.0 else
  let patterns = (blockOf plate).recipe.patterns in
  let columns = if null codes || !(areMerged patterns) then codes else agreedColumns patterns codes in
  let columns = if null columns && !(null codes) then unmerge plate; codes else columns in
  if length plates == 2 then link plate (itemAt plates 1) codes chances
  else if null codes then addTilt plate chances
  else addTerm plate (Coded {codes = columns, table = chances}) (arePositive chances))

-- Adds up the weights of some steps, and stops at one that is zero.
let _inTurn = lam count. lam step.
  loop count 0.0 (lam due. lam j. if due == impossible then due else due + step j)

-- The relative error allowed in factorising a table. Rounding in the model's own code leaves far
-- less.
let _tolerance = 1e-12

-- The table as a product of one for the codes and one for each other plate, all given the state of
-- the centre. It is none if there is no such product.
let _asStar = lam sizes : [Int]. lam centre. lam needed : [Bool]. lam chances : [Float].
  let sizes = cons (length chances / productOf sizes) sizes in
  let centre = centre + 1 in
  let strides = create (length sizes) (strideOf sizes) in
  let stateAt = lam j. lam k. k / itemAt strides j % itemAt sizes j in
  let largest = thaw (create (itemAt sizes centre) (lam. -1)) in
  iteri (lam k. lam p.
    let best = bufferGet largest (stateAt centre k) in
    if itemAt needed k && (best < 0 || p > itemAt chances best)
    then bufferSet largest (stateAt centre k) k else ()) chances;
  let parts = create (length sizes) (lam j. if j == centre then [] else
    tabulate (itemAt sizes centre) (itemAt sizes j) (lam s. lam t.
      let pivot = bufferGet largest s in
      if pivot < 0 then 1.0 else
      let k = pivot + (t - stateAt j pivot) * itemAt strides j in
      if !(itemAt needed k) || itemAt chances k == 0.0 then 0.0
      else if j == 0 then itemAt chances k else itemAt chances k / itemAt chances pivot)) in
  let differs = lam k.
    let p = itemAt chances k in
    let product = loop (length sizes) 1.0 (lam product. lam j. if j == centre then product else
      product * itemAt (itemAt parts j) (stateAt centre k * itemAt sizes j + stateAt j k)) in
    -- A table that is such a product here need not be one nearby.
    itemAt needed k &&
      (!(hasNoDerivative p) || absf (product - p) > _tolerance * p || (p > 0.0 && p < tiny)) in
  if exists (length chances) differs then [] else parts

let _multiplyStar = lam plates : [Plate]. lam centre. lam codes. lam parts : [[Float]].
  let middle = itemAt plates centre in
  let byCode = flipped (itemAt parts 0) (sizeOf middle) (length (itemAt parts 0) / sizeOf middle) in
  _inTurn (length plates + 1) (lam j.
    if j == centre then 0.0 else
    freed middle;
    (if j < length plates then multiplyFew [middle, itemAt plates j] [] (itemAt parts (j + 1))
     else multiplyFew [middle] codes byCode))

-- Multiplies plates by a table through a new plate that holds their joint state.
let _multiplyJointly = lam plates : [Plate]. lam codes. lam chances.
  let sizes = sizesOf plates in
  let first = itemAt plates 0 in
  let joint = freePlate first.count (blockOf first).recipe.patterns 0 (filled (productOf sizes) 1.0) in
  modref joint.cell (Free {blockOf joint with due = true});
  _inTurn (length plates + 2) (lam j.
    if j == 0 then multiplyFew [joint] codes chances
    else if j > length plates then owed joint
    else
      match (itemAt sizes (j - 1), strideOf sizes (j - 1)) with (size, stride) in
      link joint (itemAt plates (j - 1)) []
        (tabulate (productOf sizes) size (lam k. lam t. if k / stride % size == t then 1.0 else 0.0)))

-- Multiplies any number of plates by a table. Only the entries that are `needed` matter.
let multiplyMany = outlined (lam plates : [Plate]. lam codes : [Int]. lam needed. lam chances.
  if length plates + (if null codes then 0 else 1) <= 2 || areOnes chances
  then multiplyFew plates codes chances else
  let star = loop (length plates) (0, []) (lam star : (Int, [[Float]]). lam centre.
    if null star.1 then (centre, _asStar (sizesOf plates) centre needed chances) else star) in
  if !(null star.1) then _multiplyStar plates star.0 codes star.1
  else if length plates == 2 then multiplyFew plates codes chances
  else _multiplyJointly plates codes chances)
