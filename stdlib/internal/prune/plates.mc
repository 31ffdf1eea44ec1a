-- A sequence of independent pruned variables with one prior, kept as one block.
--
-- A loop that weighs every site is one operation on the block. Its posterior is kept as a recipe,
-- and worked out only when it is next needed: most particles are dropped before then. Linked blocks
-- form a tree. Any other use breaks the block, and the blocks above it, into single variables.
include "./handles.mc"
include "./messages.mc"

type Block
type Plate = {count : Int, cell : Ref Block}

-- `counted` is the part of the recipe's log-likelihood that is in the particle's weight, and `due`
-- says that there is more. A `full` block has no impossible state at any site.
type FreeBlock = {born : Int, low : Int, recipe : Recipe, posterior : Ref (Ref [[Float]]),
                  counted : Float, due : Bool, full : Bool}

con Free : FreeBlock -> Block
con Attached : {born : Int, low : Int, full : Bool,
                parent : Plate, matrix : [Float], below : [[Float]]} -> Block
con Broken : [Handle] -> Block

let plateOf = lam handles. {count = length handles, cell = ref (Broken handles)}
let plateLength = lam plate : Plate. plate.count

let _freeBlock = lam born. lam low. lam recipe. lam full.
  {born = born, low = low, recipe = recipe, posterior = ref (ref []), counted = 0.0, due = false,
   full = full}

let _newPlate = outlined (lam limit. lam count. lam row : Row.
  if count == 0 || !(fitsIn (sqrt limit) row) then plateOf (create count (lam. rootWith limit row)) else
  let prior = create row.count (chanceIn row) in
  let recipe = {sites = count, prior = prior, terms = []} in
  let full = foldl (lam so. lam p. so && p > 0.0) true prior in
  {count = count, cell = ref (Free (_freeBlock (freshInt ()) row.low recipe full))})

let plate = lam limit. lam count. lam rowOf.
  -- This makes a negative length the usual error.
  create count (lam. ());
  _newPlate limit count (if count > 0 then rowOf () else certainRow 0)

let _free = lam plate : Plate. match deref plate.cell with Free block in block
let _size = lam block : FreeBlock. length block.recipe.prior

-- Worked out by the first of the particles that share the recipe.
let _posterior = outlined (lam block : FreeBlock.
  let kept = lam. deref (deref block.posterior) in
  if !(null (kept ())) then kept () else
  let rows = posteriorOf block.recipe in
  publish block.posterior (ref rows);
  if null (kept ()) then rows else kept ())

let _owed = outlined (lam plate : Plate.
  match deref plate.cell with Free (block & {due = true}) then
    let total = logLikelihoodOf block.recipe in
    modref plate.cell (Free {block with counted = total, due = false});
    total - block.counted
  else 0.0)

-- Brings the particle's weight up to date. It may wait, but not past a checkpoint.
let settle = lam plate. weight (_owed plate)

let handlesOf = lam plate : Plate.
  let broken = outlined (lam plate : Plate.
    recursive let break = lam plate : Plate.
      match deref plate.cell with Broken handles then handles else
      settle plate;
      let handles =
        switch deref plate.cell
        case Free block then
          let rows = _posterior block in
          let values = countingFrom block.low (length rows) in
          create plate.count (lam i.
            hidden (newVariable (length rows) [] (map (lam row. itemAt row i) rows)) values)
        case Attached link then
          let size = length link.below in
          let values = countingFrom link.low size in
          mapi (lam i. lam above.
            match above with Hidden parent in
            let table = mapi (lam k. lam p. chanceTimes p (itemAt (itemAt link.below (k % size)) i))
              link.matrix in
            hidden (newVariable size [parent.variable] (separated table size).conditional) values)
            (break link.parent)
        end in
      modref plate.cell (Broken handles);
      handles
    in break plate) in
  match deref plate.cell with Broken handles then handles else broken plate

-- Links between plates

let _asTerm = outlined (lam rows : [[Float]].
  let same = tabulate (length rows) (length rows) (lam s. lam t. if s == t then 1.0 else 0.0) in
  Linked {matrix = same, below = rows})

let _hasNoEmptyRow = outlined (lam matrix : [Float]. lam width.
  loop (length matrix / width) true (lam so. lam s.
    so && foldl addf 0.0 (slice matrix (s * width) width) > 0.0))

let _hang = lam plate : Plate. lam parent. lam matrix. lam below.
  let block = _free plate in
  modref plate.cell (Attached {born = block.born, low = block.low, full = block.full,
                               parent = parent, matrix = matrix, below = below})

let _isFree = lam plate : Plate. match deref plate.cell with Free _ then true else false

-- Frees an attached plate by turning round the links above it, unless those are broken.
let _turn = outlined (lam plate : Plate.
  recursive let turn = lam plate : Plate.
    match deref plate.cell with Attached link then
      turn link.parent;
      if !(_isFree link.parent) then () else
      settle link.parent;
      let above = _free link.parent in
      let rest = without (Linked {matrix = link.matrix, below = link.below}) (_posterior above) in
      let matrix = flipped link.matrix (length rest) in
      let terms = [_asTerm link.below, Linked {matrix = matrix, below = rest}] in
      let recipe = {sites = plate.count, prior = filled (length link.below) 1.0, terms = terms} in
      let full = link.full && above.full && _hasNoEmptyRow matrix (length rest) in
      _hang link.parent plate matrix rest;
      modref plate.cell
        (Free {_freeBlock link.born link.low recipe full with counted = logLikelihoodOf recipe})
    else ()
  in turn plate)

-- Whether a loop of `count` steps can take the plate as one block.
let _madeWhole = lam count. lam plate : Plate.
  plate.count == count && (_isFree plate || (_turn plate; _isFree plate))

-- The term is to be multiplied by e^scale at all sites together.
let _addTerm = outlined (lam plate : Plate. lam term. lam scale. lam full.
  (if length (_free plate).recipe.terms < 2 then () else
   settle plate;
   let block = _free plate in
   let terms = [_asTerm (_posterior block)] in
   let recipe = {sites = plate.count, prior = filled (_size block) 1.0, terms = terms} in
   modref plate.cell (Free {block with recipe = recipe, counted = 0.0}));
  let block = _free plate in
  modref plate.cell (Free {block with
    recipe = {block.recipe with terms = snoc block.recipe.terms term}, posterior = ref (ref []),
    counted = block.counted - scale, due = true, full = block.full && full});
  -- A weight that may be zero cannot wait, since a particle has no errors after that.
  if block.full && full then 0.0 else _owed plate)

let _exists = lam count. lam holds.
  recursive let from = lam i. i < count && (holds i || from (i + 1)) in from 0

-- Evidence on every site
--
-- A loop over the sites comes as `f site x y`, the log-weight of one site where x and y are the two
-- things that it reads there. If the plates are whole, one table of `f` serves every site.

-- The pairs (x, y) to try, less those that are not `needed`, and what to do with the table.
type Purpose
con BySite : Potential -> Purpose
con ByCode : {codes : [Int], areShared : Bool} -> Purpose
con ByPair : () -> Purpose
type Request = {xs : [Int], ys : [Int], needed : [Bool], purpose : Purpose}

let _everyPair = outlined (lam xs : [Int]. lam block : FreeBlock. lam needed. lam purpose.
  let ys = countingFrom block.low (_size block) in
  {xs = tabulate (length xs) (length ys) (lam i. lam. itemAt xs i),
   ys = tabulate (length xs) (length ys) (lam. itemAt ys), needed = needed, purpose = purpose})

-- Where the loop runs past a sequence, `f` fails if it reads there.
let _handleAt = lam plate : Plate. lam site.
  if site < plate.count then itemAt (handlesOf plate) site else known 0

let _oneSite = outlined (lam limit. lam site. lam key. lam plates : [Plate].
  seldom ();
  let handles = map (lam plate. _handleAt plate site) plates in
  let cases = casesOf limit (if length plates == 1 then cons (known key) handles else handles) in
  {xs = itemAt cases.columns 0, ys = itemAt cases.columns 1,
   needed = map (ltf 0.0) cases.joint.table, purpose = BySite cases.joint})

let _absorbSite = outlined (lam joint. lam logs. seldom (); absorb joint logs)

-- Small keys are their own codes, so that sites share the rows of the table.
let _coding = outlined (lam block : FreeBlock. lam keys : [Int].
  let size = _size block in
  let counts = tally keys in
  let note = lam seen : (Int, Int). lam key. (ori seen.0 key, ori seen.1 (slli 1 key)) in
  let seen =
    if null counts then foldl note (0, 0) keys
    else loop (length counts / 2) (0, 0) (lam seen. lam i. note seen (itemAt counts (2 * i))) in
  let rows = if block.full then [] else _posterior block in
  let isPossible = lam state. lam site. itemAt (itemAt rows state) site > 0.0 in
  if srli seen.0 6 == 0 then
    let count = loop (seen.0 + 1) 0 (lam n. lam key. if srli seen.1 key == 0 then n else key + 1) in
    let needed = tabulate count size (lam key. lam s. andi (srli seen.1 key) 1 == 1 &&
      (block.full || _exists (length keys) (lam i. itemAt keys i == key && isPossible s i))) in
    _everyPair (countingFrom 0 count) block needed (ByCode {codes = keys, areShared = true})
  else
    let needed = tabulate (length keys) size (lam i. lam s. block.full || isPossible s i) in
    _everyPair keys block needed (ByCode {codes = countingFrom 0 (length keys), areShared = false}))

let _pairing = outlined (lam first : FreeBlock. lam second : FreeBlock.
  let full = first.full && second.full in
  match if full then ([], []) else (_posterior first, _posterior second) with (these, those) in
  let needed = tabulate (_size first) (_size second) (lam s. lam t. full ||
    _exists first.recipe.sites (lam i. itemAt (itemAt these s) i > 0.0 && itemAt (itemAt those t) i > 0.0)) in
  _everyPair (countingFrom first.low (_size first)) second needed (ByPair ()))

let _addCoded = lam plate : Plate. lam codes. lam areShared. lam needed : [Bool]. lam logs.
  let width = if areShared then length logs else _size (_free plate) in
  let scales = create (length logs / width) (lam row. scaleOf (slice logs (row * width) width)) in
  let table = mapi (lam k. lam w. chanceOfLog (w - itemAt scales (k / width))) logs in
  _addTerm plate (Coded {codes = codes, table = table})
    (foldl addf 0.0 scales * (if areShared then int2float plate.count else 1.0))
    (loop (length table) true (lam so. lam k. so && (itemAt table k > 0.0 || !(itemAt needed k))))

-- The older plate goes below the newer.
let _attach = lam first : Plate. lam second : Plate. lam logs.
  let isAbove = (_free first).born > (_free second).born in
  match if isAbove then (first, second) else (second, first) with (parent, lower) in
  settle lower;
  let block = _free lower in
  let scale = scaleOf logs in
  let chances = map (lam w. chanceOfLog (w - scale)) logs in
  let matrix = if isAbove then chances else flipped chances (_size block) in
  let below = _posterior block in
  _hang lower parent matrix below;
  _addTerm parent (Linked {matrix = matrix, below = below}) (scale * int2float parent.count)
    (block.full && _hasNoEmptyRow matrix (_size block))

let _answer = outlined (lam first : Plate. lam second : Plate. lam request : Request. lam logs.
  switch request.purpose
  case BySite joint then _absorbSite joint logs
  case ByCode c then _addCoded second c.codes c.areShared request.needed logs
  case ByPair _ then _attach first second logs
  end)

let _weighAll = lam steps. lam first. lam second. lam requestAt : Int -> Request. lam f.
  loop steps () (lam. lam site.
    let request = requestAt site in
    weight (_answer first second request (mapi (lam k. lam isNeeded.
      if isNeeded then checkedLog (f site (itemAt request.xs k) (itemAt request.ys k)) else impossible)
      request.needed)))

-- Here x is an item of `keys`, and y one of the plate.
let weighSites = lam limit. lam count. lam keys : [Int]. lam plate. lam f.
  let whole = _madeWhole count plate && count <= length keys in
  _weighAll (if whole then 1 else count) plate plate (lam site.
    if whole then _coding (_free plate) (slice keys 0 count)
    else _oneSite limit site (if site < length keys then itemAt keys site else 0) [plate]) f

let weighPairs = lam limit. lam count. lam first : Plate. lam second : Plate. lam f.
  let whole = _madeWhole count first && _madeWhole count second &&
    -- If the two were linked already, freeing the second has attached the first.
    _isFree first && !(sameRef first.cell second.cell) in
  _weighAll (if whole then 1 else count) first second (lam site.
    if whole then _pairing (_free first) (_free second)
    else _oneSite limit site 0 [first, second]) f

-- A plate whose sites depend on those of another

let _possibleStates = outlined (lam block : FreeBlock.
  if block.full then create (_size block) (lam. true)
  else map (lam row. foldl addf 0.0 row > 0.0) (_posterior block))

-- One plate, or none if the possible rows are too long or differ in their range.
let _plateBelow = outlined (lam limit. lam parent : Plate. lam possible : [Bool]. lam rows : [Row].
  let first = loop (length rows) (certainRow 0) (lam row. lam s.
    if itemAt possible s then itemAt rows s else row) in
  let areAlike = loop (length rows) true (lam so. lam s.
    let row = itemAt rows s in
    so && (!(itemAt possible s) || (row.low == first.low && row.count == first.count))) in
  if !(areAlike && fitsIn (sqrt limit) first) then [] else
  settle parent;
  let above = _free parent in
  let below = _posterior above in
  let matrix = tabulate first.count (length rows) (lam state. lam s.
    if itemAt possible s then chanceIn (itemAt rows s) state else 0.0) in
  let terms = [Linked {matrix = matrix, below = below}] in
  let recipe = {sites = parent.count, prior = filled first.count 1.0, terms = terms} in
  let full = above.full && _hasNoEmptyRow matrix (length rows) in
  let plate = {count = parent.count, cell = ref (Free (_freeBlock (freshInt ()) first.low recipe full))} in
  _hang parent plate matrix below;
  [plate])

let childPlate = lam limit. lam count. lam parent : Plate. lam rowAt.
  let made =
    if !(_madeWhole count parent) then [] else
    let block = _free parent in
    let possible = _possibleStates block in
    _plateBelow limit parent possible
      (mapi (lam s. lam is. if is then rowAt 0 (block.low + s) else certainRow 0) possible) in
  match made with [plate] then plate
  else plateOf (create count (lam site.
    child limit [_handleAt parent site] (lam value. rowAt site (value 0))))

let siteNumbers = lam count. countingFrom 0 (if count < 0 then 0 else count)

-- Fails as `get` would on a sequence of this length.
let checkSite = lam length. lam site. get (create length (lam. ())) site
