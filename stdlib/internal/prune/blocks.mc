-- A plate is a sequence of pruned variables, one at each of some independent sites, kept as one block.
--
-- A block's posterior is kept as a recipe, and worked out only when it is next needed: most
-- particles are dropped before then. Linked blocks form a tree. Reading one site splits the block,
-- and the blocks above it: from then on their sites are single variables, made as they are read.
include "./handles.mc"
include "./loops.mc"
include "./messages.mc"

type Block

-- A plate. One that is a function of another shares its cell, and has a `view`: its own value for
-- each of the cell's values from `low` on. Other plates have no such values.
type Plate = {count : Int, cell : Ref Block, view : Ref {low : Int, values : [Int]}}

let _plateWith = lam count. lam block.
  {count = count, cell = ref block, view = once (lam. ref {low = 0, values = []})}

let _isView = lam plate : Plate. !(null (deref plate.view).values)
let seenThrough = lam plate : Plate. lam value.
  if _isView plate then itemAt (deref plate.view).values (value - (deref plate.view).low) else value

let seenAll = outlined (lam plate : Plate. lam values.
  if _isView plate then map (seenThrough plate) values else values)

type Memo = Ref (Ref [[Float]])

-- A block as it was before all its sites were multiplied by `tilt`. Its posterior serves a link as
-- well as the new one would, and other particles may share it.
type Untilted = {recipe : Recipe, posterior : Memo, counted : Float, tilt : [Float]}

-- A block at the root of its tree. `counted` is the part of the recipe's log-likelihood that is in
-- the particle's weight, and `due` says that there is more. A `full` block has no impossible state
-- at any site.
type FreeBlock = {born : Int, low : Int, recipe : Recipe, posterior : Memo, counted : Float,
                  due : Bool, full : Bool, untilted : [Untilted]}

type Link = {low : Int, full : Bool, patterns : Ref Patterns, tie : Tie,
             parent : Plate, parentLow : Int, parentSize : Int}

con Free : FreeBlock -> Block
con Attached : Link -> Block
-- A block that has been split into single variables. `whole` is the block as it was. `pages` has a
-- page or none for each run of sites, and a page has a handle or none for each site.
con Split : {whole : Block, pages : Buffer [Buffer [Handle]]} -> Block
con Listed : [Handle] -> Block
-- Plain values where pruned ones may also stand, such as a tip's bases.
con Plain : [Int] -> Block

let exists = lam count. lam holds.
  recursive let from = lam i. i < count && (holds i || from (i + 1)) in from 0

let _listed = lam handles. _plateWith (length handles) (Listed handles)
let plainPlate = lam values. _plateWith (length values) (Plain values)

let plainValues = outlined (lam plate : Plate.
  match deref plate.cell with Plain values then [seenAll plate values] else [])

-- The plate of some handles. If all are known it is plain: that costs nothing to copy at a
-- checkpoint, and a loop can take all its values at once.
let plateOf = outlined (lam handles : [Handle].
  if exists (length handles) (lam i. match itemAt handles i with Hidden _ then true else false)
  then _listed handles else plainPlate (map (lam handle. match handle with Known k in k) handles))

let plateLength = lam plate : Plate. plate.count

let newMemo = lam. ref (once (lam. ref []))

let freeBlock = lam born. lam low. lam recipe. lam full.
  {born = born, low = low, recipe = recipe, posterior = newMemo (), counted = 0.0, due = false,
   full = full, untilted = []}

-- Whether no chance is 0, tested on bits so that it vectorises. No chance is negative.
let arePositive = outlined (lam chances.
  foldl (lam bits. lam p. ori bits (floatBits (absf p) - 1)) 0 chances >= 0)

let freePlate = outlined (lam count. lam patterns. lam low. lam prior.
  let recipe =
    {columns = columnCount (deref patterns) count, patterns = patterns, prior = prior, terms = []} in
  _plateWith count (Free (freeBlock (freshInt ()) low recipe (arePositive prior))))

let isFree = lam plate : Plate. match deref plate.cell with Free _ then true else false
let blockOf = lam plate : Plate. match deref plate.cell with Free block in block
let stateCount = lam block : FreeBlock. length block.recipe.prior

-- A recipe's posterior, worked out by the first of the particles that share it.
let memoised = outlined (lam memo : Memo. lam recipe.
  let kept = lam. deref (deref memo) in
  if !(null (kept ())) then kept () else
  let rows = posteriorOf recipe in
  publish memo (ref rows);
  if null (kept ()) then rows else kept ())

let posterior = lam block : FreeBlock. memoised block.posterior block.recipe

let owed = outlined (lam plate : Plate.
  match deref plate.cell with Free (block & {due = true}) then
    let total = logLikelihoodOf block.recipe in
    modref plate.cell (Free {block with counted = total, due = false});
    total - block.counted
  else 0.0)

-- Brings the particle's weight up to date. It may wait, but not past a checkpoint.
let settle = lam plate. weight (owed plate)

-- Single sites

let _pageSize = 32
let _vacant = lam count. thaw (create count (lam. []))

let _kept = lam slots. lam index. lam make.
  match bufferGet slots index with [item] then item else
  let item = make () in bufferSet slots index [item]; item

let _split = lam plate : Plate.
  settle plate;
  let whole =
    match deref plate.cell with Free block
    then Free {block with posterior = ref (ref (posterior block))} else deref plate.cell in
  modref plate.cell (Split {whole = whole, pages = _vacant (plate.count / _pageSize + 1)})

-- Makes a site's handle, after that of the same site above.
let _siteOf = lam above. lam isLast. lam whole. lam site.
  let law =
    switch whole
    case Free block then
      let column = columnOf (deref block.recipe.patterns) site in
      {low = block.low, size = stateCount block, parents = [],
       table = map (lam row. itemAt row column) (posterior block)}
    case Attached link then
      match (columnOf (deref link.patterns) site, length link.tie.below) with (column, size) in
      let rowsFrom = lam state. lam count.
        slice link.tie.matrix (rowStart link.tie link.parentSize state site) (count * size) in
      match
        switch above link.parent
        case Hidden parent then ([parent.variable], rowsFrom 0 link.parentSize)
        case Known value then ([], rowsFrom (value - link.parentLow) 1)
        end
      with (parents, rows) in
      let table =
        mapi (lam k. lam p. chanceTimes p (itemAt (itemAt link.tie.below (k % size)) column)) rows in
      {low = link.low, size = size, parents = parents, table = (separated table size).conditional}
    end in
  if isLast && null law.parents then Known (law.low + assume (Categorical law.table))
  else hidden (newVariable law.size law.parents law.table) (countingFrom law.low law.size)

-- The handle at a site. If no evidence follows, the site `isLast`, and may be drawn at once.
let _heldAt = outlined (lam isLast : Bool. lam plate : Plate. lam site.
  recursive let find = lam isLast. lam plate : Plate. lam site.
    switch deref plate.cell
    case Listed handles then itemAt handles site
    case Plain values then Known (itemAt values site)
    case Split split then
      _kept (_kept split.pages (site / _pageSize) (lam. _vacant _pageSize)) (site % _pageSize) (lam.
        _siteOf (lam parent. find isLast (opaque parent) site) isLast split.whole site)
    case _ then _split plate; find isLast plate site
    end
  in find isLast (opaque plate) site)

let _handleThrough = outlined (lam plate : Plate. lam handle.
  if !(_isView plate) then handle else
  switch handle
  case Known value then Known (seenThrough plate value)
  case Hidden h then hidden h.variable (seenAll plate h.values)
  end)

let handleAt = lam isLast. lam plate. lam site.
  let plate = opaque plate in _handleThrough plate (_heldAt isLast plate site)

let checkedHandleAt = lam isLast. lam plate : Plate. lam site.
  checkSite plate.count site; handleAt isLast plate site

let handlesOf = outlined (lam plate : Plate.
  let held =
    switch deref plate.cell
    case Listed handles then handles
    case Plain values then map known values
    case _ then
      let handles = create plate.count (_heldAt false plate) in
      modref plate.cell (Listed handles);
      handles
    end in
  if _isView plate then map (_handleThrough plate) held else held)

-- Draws every site from its exact conditional law.
let drawPlate = lam plate : Plate.
  modref plate.cell (Plain (create plate.count (lam site. drawLast (_heldAt true plate site))))

-- The operations on sequences

let concatPlate = lam first : Plate. lam second : Plate.
  if first.count == 0 then second else if second.count == 0 then first else
  match (plainValues first, plainValues second) with ([these], [those])
  then plainPlate (concat these those) else _listed (concat (handlesOf first) (handlesOf second))

let consPlate = lam handle. lam plate.
  match (handle, plainValues plate) with (Known k, [values]) then plainPlate (cons k values)
  else _listed (cons handle (handlesOf plate))

let snocPlate = lam plate. lam handle.
  match (handle, plainValues plate) with (Known k, [values]) then plainPlate (snoc values k)
  else _listed (snoc (handlesOf plate) handle)

let slicePlate = lam plate : Plate. lam start. lam count.
  if count == plate.count then plate else
  match plainValues plate with [values] then plainPlate (slice values start count)
  else _listed (slice (handlesOf plate) start count)
