-- Loops over every site of some plates.
--
-- A loop comes as `f site value`, where `value j` is what the j-th sequence holds at the site. Data
-- comes as plain plates. If the others are whole, one table of `f` serves every site; unless the
-- loop `readsSite`, `f` may use the site only to check it against a length.
include "./products.mc"
include "./requests.mc"

let _rowsAgree = lam chances : [Float]. lam width. lam i. lam j.
  loop width 0 (lam bits. lam k.
    if happensToEqual (itemAt chances (i * width + k)) (itemAt chances (j * width + k)) then bits else ori bits 1)

-- Shrinks a table with a row for each site to one row, or one for each column, if those agree.
let _shortened = outlined (lam plate : Plate. lam codes. lam needed : [Bool]. lam chances.
  let width = length chances / plate.count in
  let patterns = (blockOf plate).recipe.patterns in
  let rowsAt = lam sites. lam table.
    tabulate (length sites) width (lam row. lam k. itemAt table (itemAt sites row * width + k)) in
  if !(exists plate.count (lam site. _rowsAgree chances width 0 site != 0))
  then {codes = [], needed = flags width true, chances = slice chances 0 width}
  else if areMerged patterns && agreeWith patterns (_rowsAgree chances width) then
    let firsts = (deref patterns).firsts in
    {codes = (deref patterns).columns, needed = flags (length firsts * width) true,
     chances = rowsAt firsts chances}
  else {codes = codes, needed = needed, chances = chances})

-- The table with 1 in each entry that is not needed, so that it rules out only what the model does.
let _padded = outlined (lam needed : [Bool]. lam chances.
  mapi (lam k. lam p. if itemAt needed k then p else 1.0) chances)

-- Gives the function that multiplies plates by a loop's table. What the loop cannot need is left
-- out, which saves much compiling.
let _multiplierFor = lam axes. lam readsSite.
  let multiply =
    if axes + (if readsSite then 1 else 0) > 2 then multiplyMany
    else lam plates. lam codes. lam. lam chances. multiplyFew plates codes chances in
  if !readsSite then multiply else
  lam plates : [Plate]. lam codes. lam needed. lam chances.
    let table = _shortened (itemAt plates 0) codes needed chances in
    multiply plates table.codes table.needed table.chances

let _ofDataAlone = outlined (lam count. lam codes : [Int]. lam products.
  let logs = map logOfProduct products in
  if null codes then int2float count * itemAt logs 0
  else sumOver count (lam site. itemAt logs (itemAt codes site)))

let _absorbSite = outlined (lam joint. lam products.
  seldom (); absorb joint (map logOfProduct products))

let _tightened = lam plate : Plate. lam chances.
  match deref plate.cell with Attached link in
  -- If it has no weight due, nothing is going to settle it.
  let isSettled = !(blockOf link.parent).due in
  let due = if areOnes chances then 0.0 else tighten plate chances in
  if isSettled then due + owed link.parent else due

-- Applies a request's filled table, and gives the weight that is due now. Impossible evidence
-- changes no law, since a run may be told to go on at weight zero.
let _answer = outlined (lam multiply. lam count. lam request : Request. lam products.
  match request.purpose with OfSite joint then _absorbSite joint products else
  match request.purpose with OfPlates plates | OfLink plates in
  if null plates then _ofDataAlone count request.codes products else
  -- A site that has a row of its own has a scale of its own.
  match scaled (if request.step == 0 then 1 else count) products with {chances = chances, scale = scale} in
  let chances = _padded request.needed chances in
  let last = itemAt plates (length plates - 1) in
  let changed = match deref last.cell with Attached link then [link.parent, last] else plates in
  let before = map (lam plate : Plate. deref plate.cell) changed in
  let due =
    match request.purpose with OfLink _ then _tightened last chances
    else multiply plates request.codes request.needed chances in
  (if due == impossible then iteri (lam j. lam plate : Plate. modref plate.cell (itemAt before j)) changed
   else ());
  due + scale * int2float count)

let weighSites = lam rules : Rules. lam count. lam plates : [Plate]. lam readsSite. lam f.
  let whole = wholeRequest rules count plates readsSite false in
  loop (if null whole then count else 1) () (lam. lam site.
    let request = if null whole then siteRequest rules.limit plates site else itemAt whole 0 in
    weight (_answer (_multiplierFor (length plates) readsSite) count request
      (tabulated request zeroProduct (lam site. lam value. checkedProduct (f site value)))))

-- New plates

let _singleVariables = outlined (lam limit. lam count. lam row.
  seldom (); plateOf (create count (lam. rootWith limit row)))

let _rootPlate = outlined (lam rules : Rules. lam count. lam row : Row.
  if count == 0 || !(fitsIn (sqrt rules.limit) row) then _singleVariables rules.limit count row
  else freePlate count (patternsFor rules.patterns count) row.low (create row.count (chanceIn row)))

-- A plate whose sites all have one law.
let rootPlate = lam rules. lam count. lam rowOf.
  checkLength count;
  _rootPlate rules count (if count > 0 then rowOf () else certainRow 0)

-- A plate with the law that `rows` gives at each entry of the request, or none if it is too large.
let _plateBelow = outlined (lam multiply. lam rules : Rules. lam count. lam request : Request. lam rows : [Row].
  match request.purpose with OfPlates parents in
  let isSure = !(exists (length rows) (lam k. (itemAt rows k).count != 1)) in
  if null parents && isSure then
    [plainPlate (create count (lam site.
      (itemAt rows (if null request.codes then 0 else itemAt request.codes site)).low))] else
  if length parents == 1 && isSure && null request.codes then
    let parent = itemAt parents 0 in
    [{parent with view = ref {low = lowOf parent, values = map (lam row : Row. row.low) rows}}] else
  let range = spanOf rows (itemAt request.needed) in
  let size = range.1 - range.0 in
  if size < 1.0 || size * int2float (if length parents < 2 then 1 else request.width) > sqrt rules.limit
  then [] else
  match (floorfi range.0, floorfi size) with (low, size) in
  let patterns =
    if null parents then patternsFor rules.patterns count
    else (blockOf (itemAt parents 0)).recipe.patterns in
  let plate = freePlate count patterns low (filled size 1.0) in
  modref plate.cell (Free {blockOf plate with due = true});
  let byEntry = lam entry.
    tabulate (length rows / request.width * size) request.width (lam at. lam column.
      entry (at / size * request.width + column) (low + at % size)) in
  let needed = byEntry (lam k. lam. itemAt request.needed k) in
  let chances = byEntry (lam k. lam value. let row = itemAt rows k in chanceIn row (value - row.low)) in
  weight (multiply (cons plate parents) request.codes needed (_padded needed chances));
  [plate])

let _plateFrom = lam rules : Rules. lam count. lam plates : [Plate]. lam readsSite. lam rowAt. lam single.
  checkLength count;
  let made =
    match wholeRequest rules count plates readsSite true with [request] then
      _plateBelow (_multiplierFor (length plates + 1) readsSite) rules count request
        (tabulated request (certainRow 0) rowAt)
    else [] in
  match made with [plate] then plate
  else plateOf (create count (lam site. single (handlesAt plates site) site))

-- A loop that makes a variable at each site, whose law is the row that `rowAt` gives.
let childPlate = lam rules : Rules. lam count. lam plates. lam readsSite. lam rowAt.
  _plateFrom rules count plates readsSite rowAt (lam handles. lam site.
    child rules.limit handles (rowAt site))

-- A loop that computes an Int at each site.
let derivedPlate = lam rules : Rules. lam count. lam plates. lam readsSite. lam f.
  _plateFrom rules count plates readsSite (lam site. lam value. certainRow (f site value))
    (lam handles. lam site. derived rules.limit handles (f site))

-- A loop that copies the first sites of a plate.
let firstSites = lam count. lam plate. checkLength count; slicePlate plate 0 count
