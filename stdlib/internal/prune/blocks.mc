-- A plate is a sequence of independent pruned variables with one prior, kept as one block.
--
-- A block's posterior is kept as a recipe, and worked out only when it is next needed: most
-- particles are dropped before then. Linked blocks form a tree. Reading one site splits the block,
-- and the blocks above it: from then on their sites are single variables, made as they are read.
include "./handles.mc"
include "./messages.mc"

type Block
type Plate = {count : Int, cell : Ref Block}

-- `counted` is the part of the recipe's log-likelihood that is in the particle's weight, and `due`
-- says that there is more. A `full` block has no impossible state at any site.
type FreeBlock = {born : Int, low : Int, recipe : Recipe, posterior : Ref (Ref [[Float]]),
                  counted : Float, due : Bool, full : Bool}

type Link = {born : Int, low : Int, full : Bool, patterns : Ref Patterns,
             parent : Plate, parentLow : Int, matrix : [Float], below : [[Float]]}

con Free : FreeBlock -> Block
con Attached : Link -> Block
-- `whole` is the block as it was. `pages` has a page or none for each run of sites, and a page has a
-- handle or none for each site.
con Split : {whole : Block, pages : Buffer [Buffer [Handle]]} -> Block
con Listed : [Handle] -> Block

let plateOf = lam handles. {count = length handles, cell = ref (Listed handles)}
let plateLength = lam plate : Plate. plate.count

let freeBlock = lam born. lam low. lam recipe. lam full.
  {born = born, low = low, recipe = recipe, posterior = ref (ref []), counted = 0.0, due = false,
   full = full}

let freePlate = lam count. lam low. lam recipe. lam full.
  {count = count, cell = ref (Free (freeBlock (freshInt ()) low recipe full))}

let _singleVariables = outlined (lam limit. lam count. lam row.
  seldom (); plateOf (create count (lam. rootWith limit row)))

let _newPlate = outlined (lam limit. lam count. lam patterns. lam row : Row.
  if count == 0 || !(fitsIn (sqrt limit) row) then _singleVariables limit count row else
  let prior = create row.count (chanceIn row) in
  freePlate count row.low
    {columns = columnCount (deref patterns) count, patterns = patterns, prior = prior, terms = []}
    (foldl (lam so. lam p. so && p > 0.0) true prior))

let plate = lam limit. lam found. lam count. lam rowOf.
  -- This makes a negative length the usual error.
  create count (lam. ());
  _newPlate limit count (patternsFor found count) (if count > 0 then rowOf () else certainRow 0)

let isFree = lam plate : Plate. match deref plate.cell with Free _ then true else false
let blockOf = lam plate : Plate. match deref plate.cell with Free block in block
let stateCount = lam block : FreeBlock. length block.recipe.prior

-- Worked out by the first of the particles that share the recipe.
let posterior = outlined (lam block : FreeBlock.
  let kept = lam. deref (deref block.posterior) in
  if !(null (kept ())) then kept () else
  let rows = posteriorOf block.recipe in
  publish block.posterior (ref rows);
  if null (kept ()) then rows else kept ())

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
      match (columnOf (deref link.patterns) site, length link.below) with (column, size) in
      match
        switch above link.parent
        case Hidden parent then ([parent.variable], link.matrix)
        case Known value then ([], slice link.matrix ((value - link.parentLow) * size) size)
        end
      with (parents, rows) in
      let table =
        mapi (lam k. lam p. chanceTimes p (itemAt (itemAt link.below (k % size)) column)) rows in
      {low = link.low, size = size, parents = parents, table = (separated table size).conditional}
    end in
  if isLast && null law.parents then Known (law.low + assume (Categorical law.table))
  else hidden (newVariable law.size law.parents law.table) (countingFrom law.low law.size)

-- If no evidence follows, the site `isLast`, and may be drawn at once.
let handleAt = outlined (lam isLast : Bool. lam plate : Plate. lam site.
  recursive let find = lam isLast. lam plate : Plate. lam site.
    switch deref plate.cell
    case Listed handles then itemAt handles site
    case Split split then
      _kept (_kept split.pages (site / _pageSize) (lam. _vacant _pageSize)) (site % _pageSize) (lam.
        _siteOf (lam parent. find isLast parent site) isLast split.whole site)
    case _ then _split plate; find isLast plate site
    end
  in find isLast plate site)

-- Fails as `get` would on a sequence of this length.
let checkSite = lam length. lam site. get (create length (lam. ())) site

let checkedHandleAt = lam isLast. lam plate : Plate. lam site.
  checkSite plate.count site; handleAt isLast plate site

let handlesOf = lam plate : Plate.
  match deref plate.cell with Listed handles then handles else
  let handles = create plate.count (handleAt false plate) in
  modref plate.cell (Listed handles);
  handles
