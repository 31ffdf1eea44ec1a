-- Loops over every site of a plate.
--
-- A loop that weighs comes as `f site x y`, the weight of one site where x and y are the two things
-- that it reads there. If the plates are whole, one table of `f` serves every site.
include "./links.mc"
include "./products.mc"

type Purpose
con BySite : Potential -> Purpose
con ByCode : {codes : [Int], areShared : Bool} -> Purpose
con ByPair : () -> Purpose

-- The table to fill has a row for each x, in which `needed` has the same shape. The ys of a row
-- start at `stride` times its number.
type Request = {xs : [Int], ys : [Int], stride : Int, needed : [[Bool]], purpose : Purpose}

let _everyPair = lam xs : [Int]. lam block : FreeBlock. lam needed. lam purpose.
  {xs = xs, ys = countingFrom block.low (stateCount block), stride = 0, needed = needed,
   purpose = purpose}

let _exists = lam count. lam holds.
  recursive let from = lam i. i < count && (holds i || from (i + 1)) in from 0

let _flags = outlined (lam count. lam flag : Bool. create count (lam. flag))

-- Where the loop runs past a sequence, `f` fails if it reads there.
let _handleOrNone = lam plate : Plate. lam site.
  if site < plate.count then handleAt false plate site else known 0

let _oneSite = outlined (lam limit. lam site. lam key. lam plates : [Plate].
  seldom ();
  let handles = map (lam plate. _handleOrNone plate site) plates in
  let cases = casesOf limit (if length plates == 1 then cons (known key) handles else handles) in
  {xs = itemAt cases.columns 0, ys = itemAt cases.columns 1, stride = 1,
   needed = map (lam p. [p > 0.0]) cases.joint.table, purpose = BySite cases.joint})

let _absorbSite = outlined (lam joint. lam products.
  seldom (); absorb joint (map logOfProduct products))

-- Small keys are their own codes, so that sites share the rows of the table.
let _coding = outlined (lam block : FreeBlock. lam keys : [Int].
  let size = stateCount block in
  let counts = tally keys in
  let note = lam seen : (Int, Int). lam key. (ori seen.0 key, ori seen.1 (slli 1 key)) in
  let seen =
    if null counts then foldl note (0, 0) keys
    else loop (length counts / 2) (0, 0) (lam seen. lam i. note seen (itemAt counts (2 * i))) in
  let areShared = srli seen.0 6 == 0 in
  let numbers = countingFrom 0 (
    if areShared
    then loop (seen.0 + 1) 0 (lam n. lam key. if srli seen.1 key == 0 then n else key + 1)
    else length keys) in
  match (_flags size false, _flags size true) with (none, every) in
  let needed = map (lam code.
    if areShared && andi (srli seen.1 code) 1 == 0 then none
    else if block.full then every
    else map (lam row.
      let isPossible = lam site. itemAt row (columnOf (deref block.recipe.patterns) site) > 0.0 in
      if areShared then _exists (length keys) (lam i. itemAt keys i == code && isPossible i)
      else isPossible code) (posterior block)) numbers in
  match if areShared then (numbers, keys) else (keys, numbers) with (xs, codes) in
  _everyPair xs block needed (ByCode {codes = codes, areShared = areShared}))

let _pairing = outlined (lam first : FreeBlock. lam second : FreeBlock.
  let needed =
    if first.full && second.full
    then let every = _flags (stateCount second) true in create (stateCount first) (lam. every)
    else map (lam these. map (lam those.
      _exists (length these) (lam i. itemAt these i > 0.0 && itemAt those i > 0.0))
      (posterior second)) (posterior first) in
  _everyPair (countingFrom first.low (stateCount first)) second needed (ByPair ()))

let _ruleOutNothing = lam needed : [[Bool]]. lam chances : [Float].
  foldl (lam n. lam p. if p > 0.0 then n + 1 else n) 0 chances ==
  foldl (foldl (lam n. lam isNeeded. if isNeeded then n + 1 else n)) 0 needed

-- Gives the weight that is due now. Impossible evidence changes no law, since a run may be told to
-- go on at weight zero.
let _answer = outlined (lam first : Plate. lam second : Plate. lam request : Request. lam products.
  match request.purpose with BySite joint then _absorbSite joint products else
  -- A site that has a row of its own has a scale of its own.
  let rows = match request.purpose with ByCode {areShared = false} then second.count else 1 in
  match scaled rows products with {chances = chances, scale = scale} in
  let before = (deref first.cell, deref second.cell) in
  let added =
    match request.purpose with ByCode c then
      {plate = second, term = Coded {codes = c.codes, table = chances},
       full = _ruleOutNothing request.needed chances}
    else link first second chances in
  let due = addTerm added.plate added.term (scale * int2float second.count) added.full in
  (if due == impossible then modref first.cell before.0; modref second.cell before.1 else ());
  due)

let _weighAll = lam steps. lam first. lam second. lam requestAt : Int -> Request. lam f.
  loop steps () (lam. lam site.
    let request = requestAt site in
    let width = length (itemAt request.needed 0) in
    weight (_answer first second request (tabulate (length request.xs) width (lam row. lam column.
      if itemAt (itemAt request.needed row) column then checkedProduct
        (f site (itemAt request.xs row) (itemAt request.ys (row * request.stride + column)))
      else zeroProduct))))

-- Here x is an item of `keys`, and y one of the plate. Keys of another length may tell apart the
-- sites of one column.
let weighSites = lam limit. lam count. lam keys : [Int]. lam plate. lam f.
  let whole = madeWhole count plate &&
    (count == length keys || (count < length keys && (blockOf plate).recipe.columns == count)) in
  _weighAll (if whole then 1 else count) plate plate (lam site.
    if whole then _coding (blockOf plate) (slice keys 0 count)
    else _oneSite limit site (if site < length keys then itemAt keys site else 0) [plate]) f

let weighPairs = lam limit. lam count. lam first : Plate. lam second : Plate. lam f.
  let whole = madeWhole count first && madeWhole count second &&
    -- If the two were linked already, freeing the second has attached the first.
    isFree first && !(sameRef first.cell second.cell) in
  _weighAll (if whole then 1 else count) first second (lam site.
    if whole then _pairing (blockOf first) (blockOf second)
    else _oneSite limit site 0 [first, second]) f

-- The keys for a loop that tells all sites apart, and for one that tells none apart.
let siteNumbers = lam count. countingFrom 0 (if count < 0 then 0 else count)
let equalKeys = lam count. map (lam. 0) (siteNumbers count)

let _possibleStates = outlined (lam block : FreeBlock.
  if block.full then _flags (stateCount block) true
  else map (lam row. foldl addf 0.0 row > 0.0) (posterior block))

-- A loop that makes a child of each site.
let childPlate = lam limit. lam count. lam parent : Plate. lam rowAt.
  let made =
    if !(madeWhole count parent) then [] else
    let block = blockOf parent in
    let possible = _possibleStates block in
    plateBelow limit parent possible
      (mapi (lam s. lam is. if is then rowAt 0 (block.low + s) else certainRow 0) possible) in
  match made with [plate] then plate
  else plateOf (create count (lam site.
    child limit [_handleOrNone parent site] (lam value. rowAt site (value 0))))
