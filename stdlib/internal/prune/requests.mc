-- The table that a loop over sites must fill, so that it can be run for all of them at once.
include "./coding.mc"
include "./factors.mc"

-- What holds for all of a model's plates. `patterns` are those that were found before the run.
-- Plates that do not form a tree are drawn if they `mayBeDrawn`, and otherwise split.
type Rules = {limit : Float, mayBeDrawn : Bool, patterns : [Ref Patterns]}

-- What a loop reads from one of its sequences: an item for each row of the table, or each column.
type Axis = {values : [Int], isData : Bool}

type Purpose
-- A table over some free plates.
con OfPlates : [Plate] -> Purpose
-- One plate on an open link, after its parent if the loop reads that too.
con OfLink : [Plate] -> Purpose
-- One site, since the plates are not whole.
con OfSite : Potential -> Purpose

-- A table to be filled. Code is run only at the entries that are `needed`. Row r stands for site
-- `site + r * step`.
type Request = {purpose : Purpose, codes : [Int], axes : [Axis], width : Int, needed : [Bool],
                site : Int, step : Int}

let tabulated = lam request : Request. lam otherwise. lam f.
  tabulate (length request.needed / request.width) request.width (lam row. lam column.
    if !(itemAt request.needed (row * request.width + column)) then otherwise else
    f (request.site + row * request.step) (lam j.
      let axis = itemAt request.axes j in itemAt axis.values (if axis.isData then row else column)))

-- Each plate's handle at a site. Where the loop runs past a sequence, its code fails if it reads
-- there.
let handlesAt = outlined (lam plates : [Plate]. lam site.
  map (lam plate : Plate. if site < plate.count then handleAt false plate site else known 0) plates)

let siteRequest = outlined (lam limit. lam plates : [Plate]. lam site.
  seldom ();
  let cases = casesOf limit (handlesAt plates site) in
  {purpose = OfSite cases.joint, codes = [], width = length cases.joint.table, site = site, step = 0,
   axes = map (lam values. {values = values, isData = false}) cases.columns,
   needed = map (lam p. p > 0.0) cases.joint.table})

let _bornAt = lam plate : Plate.
  switch deref plate.cell
  case Free block then block.born
  case Attached link then link.tie.from
  case _ then -1
  end

let _isPlain = lam plate : Plate. match deref plate.cell with Plain _ then true else false

let _placeAmong = outlined (lam plates : [Plate]. lam cell.
  loop (length plates) -1 (lam place. lam j. if sameRef (itemAt plates j).cell cell then j else place))

-- The plates that have pruned values, once each and the newest first.
let _hiddenAmong = outlined (lam plates : [Plate].
  foldl (lam hidden : [Plate]. lam plate : Plate.
    if _isPlain plate || _placeAmong hidden plate.cell >= 0 then hidden else
    let newer = foldl (lam n. lam other. if _bornAt other > _bornAt plate then n + 1 else n) 0 hidden in
    create (length hidden + 1) (lam j.
      if j == newer then plate else itemAt hidden (if j < newer then j else j - 1))) [] plates)

let _isOpenUnder = outlined (lam plate. lam parent : Plate.
  match openLink plate with [link] then sameRef link.parent.cell parent.cell else false)

-- Whether nothing rules out a state of the link's plate.
let _allowsAll = lam link : Link.
  link.full && (blockOf link.parent).full && arePositive link.tie.matrix

-- The plates, if they lie on an open link. Evidence there goes into the link's matrix, which is
-- cheap and closes no cycle.
let _onALink = lam hidden : [Plate].
  match hidden with [plate] then
    match openLink plate with [link] then if _allowsAll link then hidden else [] else []
  else match hidden with [first, second] then
    if _isOpenUnder second first then hidden else
    if _isOpenUnder first second then [second, first] else
    freed second; freed first;
    (if _isOpenUnder second first then hidden else [])
  else []

let _areFreed = lam hidden : [Plate].
  loop (length hidden) () (lam. lam j. freed (itemAt hidden (length hidden - 1 - j)); ());
  -- If two were linked already, freeing one has attached the other.
  foldl (lam so. lam plate. so && isFree plate) true hidden

-- For each row and joint state, whether some site has both.
let _possible = outlined (lam count. lam coding : Coding. lam hidden : [Plate].
  let sizes = sizesOf hidden in
  let laws = map (lam plate : Plate.
    match deref plate.cell with Attached link then (link.patterns, link.tie.below)
    else ((blockOf plate).recipe.patterns, posterior (blockOf plate))) hidden in
  let links = if null hidden then [] else openLink (itemAt hidden (length hidden - 1)) in
  tabulate (length coding.used) (productOf sizes) (lam row. lam k.
    let rows = mapi (lam j. lam law : (Ref Patterns, [[Float]]).
      (law.0, itemAt law.1 (k / strideOf sizes j % itemAt sizes j))) laws in
    let isPossibleAt = lam site.
      foldl (lam so. lam row : (Ref Patterns, [Float]).
        so && itemAt row.1 (columnOf (deref row.0) site) > 0.0) true rows &&
      (match links with [link]
       then itemAt link.tie.matrix (rowStart link.tie link.parentSize 0 site + k) > 0.0 else true) in
    if coding.isBySite then isPossibleAt row
    else itemAt coding.used row && exists count (lam site.
      (null coding.codes || itemAt coding.codes site == row) && isPossibleAt site)))

let _isFull = lam plate : Plate.
  match deref plate.cell with Attached link then _allowsAll link else (blockOf plate).full

-- A plate's value in each of the joint states. It multiplies, since dividing would take most of a
-- small table's time; that is exact for numbers below 2^20.
let _statesIn = lam width. lam low. lam stride. lam size.
  let over = lam divisor. let inverse = slli 1 40 / divisor + 1 in lam k. srli (k * inverse) 40 in
  match (over stride, over size) with (overStride, overSize) in
  create width (lam k. let n = overStride k in low + n - size * overSize n)

let _request = lam count. lam plates : [Plate]. lam coding : Coding. lam purpose. lam hidden.
  let sizes = sizesOf hidden in
  let width = productOf sizes in
  let axes = mapi (lam at. lam plate : Plate.
    let j = _placeAmong hidden plate.cell in
    if j < 0 && plate.count > 0 then
      let earlier = loop at 0 (lam n. lam k.
        let other = itemAt plates k in if other.count > 0 && _isPlain other then n + 1 else n) in
      {values = itemAt coding.values earlier, isData = true}
    else
      match if j < 0 then (0, 1, 1) else (lowOf plate, strideOf sizes j, itemAt sizes j)
      with (low, stride, size) in
      let values = if size == width then countingFrom low size else _statesIn width low stride size in
      {values = seenAll plate values, isData = false})
    plates in
  let needed =
    if !(foldl (lam so. lam plate. so && _isFull plate) true hidden) then _possible count coding hidden
    else if foldl (lam so. lam is. so && is) true coding.used then flags (length coding.used * width) true
    else tabulate (length coding.used) width (lam row. lam. itemAt coding.used row) in
  {purpose = purpose, codes = coding.codes, axes = axes, width = width, needed = needed, site = 0,
   step = if coding.isBySite then 1 else 0}

let _attempt = outlined (lam limit. lam count. lam plates : [Plate]. lam readsSite. lam makes.
  let hidden = _hiddenAmong plates in
  let data = foldl (lam data. lam plate : Plate.
    match plainValues plate with [values] then
      if plate.count < count then data else snoc data (slice values 0 count)
    else data) [] plates in
  let fit = foldl (lam so. lam plate : Plate. so && (plate.count == 0 || plate.count >= count)) true plates &&
    foldl (lam so. lam plate : Plate. so && plate.count == count) true hidden in
  if count <= 0 || !fit then [] else
  let coding = codingOf count data readsSite in
  let linked = if null coding.codes && !makes then _onALink hidden else [] in
  let areSmall = lam.
    length hidden <= 2 || foldl (lam n. lam p. n * int2float (sizeOf p)) 1.0 hidden <= sqrt limit in
  if null linked && !(_areFreed hidden && areSmall ()) then [] else
  match if null linked then (OfPlates hidden, hidden) else (OfLink linked, linked) with (purpose, hidden) in
  [_request count plates coding purpose hidden])

-- Draws the oldest hidden plate, and says whether there was one.
let _drawOldest = outlined (lam plates : [Plate].
  seldom ();
  match _hiddenAmong plates with _ ++ [oldest] then freed oldest; drawPlate oldest; true else false)

-- One request for all the sites, or none if the plates cannot stay whole. An empty plate stands for
-- a sequence that the loop does not reach. One that `makes` a plate needs room for that too.
let wholeRequest = lam rules : Rules. lam count. lam plates : [Plate]. lam readsSite. lam makes.
  -- What is known of them would only make the specialiser copy the functions that take them.
  let plates = opaque plates in
  let attempt = lam. _attempt rules.limit count plates readsSite makes in
  if !rules.mayBeDrawn then attempt () else
  loop (opaque (length plates)) (attempt ()) (lam found. lam.
    if null found && count > 0 && _drawOldest plates then attempt () else found)
