-- A sequence of independent pruned variables with one prior, kept as one block.
--
-- A loop that weighs every site is one operation on the block. Its posterior is kept as a recipe,
-- and worked out only when it is next needed: most particles are dropped before then. Any other
-- use breaks the block, and the blocks above it, into single variables.
include "./handles.mc"
include "./messages.mc"

type Block
type Plate = {count : Int, cell : Ref Block}

-- `counted` is the part of the recipe's log-likelihood that is in the particle's weight, and `due`
-- says that there is more. A `full` block has no impossible state at any site.
type FreeBlock = {born : Int, low : Int, recipe : Recipe, posterior : Ref [[Float]],
                  counted : Float, due : Bool, full : Bool}

con Free : FreeBlock -> Block
con Attached : {low : Int, parent : Plate, matrix : [Float], below : [[Float]]} -> Block
con Broken : [Handle] -> Block

let plateOf = lam handles. {count = length handles, cell = ref (Broken handles)}
let plateLength = lam plate : Plate. plate.count

let _newPlate = outlined (lam limit. lam count. lam row : Row.
  if count == 0 || !(fitsIn (sqrt limit) row) then plateOf (create count (lam. rootWith limit row)) else
  let prior = create row.count (chanceIn row) in
  {count = count, cell = ref (Free {
    born = freshInt (), low = row.low, recipe = {sites = count, prior = prior, terms = []},
    posterior = ref [], counted = 0.0, due = false,
    full = foldl (lam so. lam p. so && p > 0.0) true prior})})

let plate = lam limit. lam count. lam rowOf.
  -- This makes a negative length the usual error.
  create count (lam. ());
  _newPlate limit count (if count > 0 then rowOf () else certainRow 0)

let _free = lam plate : Plate. match deref plate.cell with Free block in block
let _size = lam block : FreeBlock. length block.recipe.prior

let _posterior = outlined (lam block : FreeBlock.
  let kept = deref block.posterior in
  if null kept then
    let rows = posteriorOf block.recipe in
    rows
  else kept)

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

-- Whether a loop of `count` steps covers the plate, and it is still one block.
let isWhole = lam count. lam plate : Plate.
  match deref plate.cell with Free _ then plate.count == count else false

let areWhole = lam count. lam first : Plate. lam second : Plate.
  isWhole count first && isWhole count second && !(sameRef first.cell second.cell)

-- The term is to be multiplied by e^scale at all sites together.
let _addTerm = outlined (lam plate : Plate. lam term. lam scale. lam full.
  (if length (_free plate).recipe.terms < 2 then () else
   settle plate;
   let block = _free plate in
   let same = tabulate (_size block) (_size block) (lam s. lam t. if s == t then 1.0 else 0.0) in
   let terms = [Linked {matrix = same, below = _posterior block}] in
   let recipe = {sites = plate.count, prior = filled (_size block) 1.0, terms = terms} in
   modref plate.cell (Free {block with recipe = recipe, counted = 0.0}));
  let block = _free plate in
  modref plate.cell (Free {block with
    recipe = {block.recipe with terms = snoc block.recipe.terms term}, posterior = ref [],
    counted = block.counted - scale, due = true, full = block.full && full});
  -- A weight that may be zero cannot wait, since a particle has no errors after that.
  if block.full && full then 0.0 else _owed plate)

let _exists = lam count. lam holds.
  recursive let from = lam i. i < count && (holds i || from (i + 1)) in from 0

-- Evidence at each site

-- Small keys are their own codes, so that sites share the rows of a table.
let _coding = outlined (lam plate : Plate. lam keys : [Int].
  let block = _free plate in
  let size = _size block in
  let seen = foldl (lam seen : (Int, Int). lam key. (ori seen.0 key, ori seen.1 (slli 1 key))) (0, 0) keys in
  let isSmall = srli seen.0 6 == 0 in
  let rows = if block.full then [] else _posterior block in
  if isSmall then
    let count = loop (seen.0 + 1) 0 (lam n. lam key. if srli seen.1 key == 0 then n else key + 1) in
    {codes = keys, keys = countingFrom 0 count, isSmall = true,
     needed = tabulate count size (lam key. lam s. andi (srli seen.1 key) 1 == 1 && (block.full ||
       _exists plate.count (lam i. itemAt keys i == key && itemAt (itemAt rows s) i > 0.0)))}
  else
    {codes = countingFrom 0 plate.count, keys = keys, isSmall = false,
     needed = tabulate plate.count size (lam i. lam s. block.full || itemAt (itemAt rows s) i > 0.0)})

let _addCoded = outlined (lam plate : Plate. lam codes. lam isSmall. lam needed : [Bool]. lam logs.
  let width = if isSmall then length logs else _size (_free plate) in
  let scales = create (length logs / width) (lam row. scaleOf (slice logs (row * width) width)) in
  let table = mapi (lam k. lam w. chanceOfLog (w - itemAt scales (if isSmall then 0 else k / width))) logs in
  _addTerm plate (Coded {codes = codes, table = table})
    (sumOf scales * (if isSmall then int2float plate.count else 1.0))
    (loop (length table) true (lam so. lam k. so && (itemAt table k > 0.0 || !(itemAt needed k)))))

-- Weighs site i by e^(f key value), where the key is item i of `keys`.
let weighSites = lam plate : Plate. lam keys. lam f.
  let block = _free plate in
  let coding = _coding plate (slice keys 0 plate.count) in
  let logs = tabulate (length coding.keys) (_size block) (lam code. lam s.
    if itemAt coding.needed (code * _size block + s)
    then checkedLog (f (itemAt coding.keys code) (block.low + s)) else impossible) in
  weight (_addCoded plate coding.codes coding.isSmall coding.needed logs)

let siteNumbers = lam count. countingFrom 0 count

-- Evidence that ties each site of one plate to the same site of another

let _possiblePairs = outlined (lam first : FreeBlock. lam second : FreeBlock.
  if first.full && second.full then create (_size first * _size second) (lam. true) else
  match (_posterior first, _posterior second) with (these, those) in
  tabulate (_size first) (_size second) (lam s. lam t.
    _exists first.recipe.sites (lam i. itemAt (itemAt these s) i > 0.0 && itemAt (itemAt those t) i > 0.0)))

-- The older plate goes below the newer.
let _attach = outlined (lam first : Plate. lam second : Plate. lam logs.
  let isAbove = (_free first).born > (_free second).born in
  match if isAbove then (first, second) else (second, first) with (parent, lower) in
  settle lower;
  let block = _free lower in
  let scale = scaleOf logs in
  let chances = map (lam w. chanceOfLog (w - scale)) logs in
  let matrix = if isAbove then chances else transposed (_size block) (_size (_free parent)) chances in
  let below = _posterior block in
  modref lower.cell (Attached {low = block.low, parent = parent, matrix = matrix, below = below});
  _addTerm parent (Linked {matrix = matrix, below = below}) (scale * int2float parent.count)
    (loop (_size (_free parent)) block.full (lam so. lam s.
      so && foldl addf 0.0 (slice matrix (s * _size block) (_size block)) > 0.0)))

-- Weighs each site by e^(f x y), for its values x and y in the two plates.
let weighPairs = lam first. lam second. lam f.
  match (_free first, _free second) with (these, those) in
  let needed = _possiblePairs these those in
  weight (_attach first second (tabulate (_size these) (_size those) (lam s. lam t.
    if itemAt needed (s * _size those + t)
    then checkedLog (f (these.low + s) (those.low + t)) else impossible)))
