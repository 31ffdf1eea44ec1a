-- Adds terms to plates, and links plates into a tree whose root is the one in use.
include "./blocks.mc"

let _asTerm = outlined (lam rows : [[Float]].
  let same = tabulate (length rows) (length rows) (lam s. lam t. if s == t then 1.0 else 0.0) in
  Linked {matrix = same, below = rows})

-- A recipe over the same columns, with no prior but its terms.
let _justTerms = lam recipe : Recipe. lam size. lam terms.
  {recipe with prior = filled size 1.0, terms = terms}

let _hasNoEmptyRow = outlined (lam matrix : [Float]. lam width.
  loop (length matrix / width) true (lam so. lam s.
    so && sumOf (slice matrix (s * width) width) > 0.0))

-- Puts a free plate that is settled below another, and gives the term that it is to that one.
let _hang = lam plate : Plate. lam parent. lam parentLow. lam matrix. lam below.
  let block = blockOf plate in
  modref plate.cell (Attached {born = block.born, low = block.low, full = block.full,
    patterns = block.recipe.patterns, parent = parent, parentLow = parentLow, matrix = matrix,
    below = below});
  Linked {matrix = matrix, below = below}

-- Frees an attached plate by turning round the links above it, unless those are split.
let _turn = outlined (lam plate : Plate.
  recursive let turn = lam plate : Plate.
    match deref plate.cell with Attached link then
      turn link.parent;
      if !(isFree link.parent) then () else
      settle link.parent;
      let above = blockOf link.parent in
      let rest =
        without (Linked {matrix = link.matrix, below = link.below}) above.recipe (posterior above) in
      let matrix = flipped link.matrix (length rest) in
      let recipe = _justTerms above.recipe (length link.below)
        [_asTerm link.below, _hang link.parent plate link.low matrix rest] in
      let full = link.full && above.full && _hasNoEmptyRow matrix (length rest) in
      modref plate.cell
        (Free {freeBlock link.born link.low recipe full with counted = logLikelihoodOf recipe})
    else ()
  in turn plate)

-- Whether a loop of `count` steps can take the plate as one block.
let madeWhole = lam count. lam plate : Plate.
  plate.count == count && (isFree plate || (_turn plate; isFree plate))

-- The term is to be multiplied by e^scale at all sites together. Gives the weight that is due now.
let addTerm = outlined (lam plate : Plate. lam term. lam scale. lam full.
  (if length (blockOf plate).recipe.terms < 2 then () else
   settle plate;
   let block = blockOf plate in
   let recipe = _justTerms block.recipe (stateCount block) [_asTerm (posterior block)] in
   modref plate.cell (Free {block with recipe = recipe, counted = 0.0}));
  let block = blockOf plate in
  modref plate.cell (Free {block with
    recipe = {block.recipe with terms = snoc block.recipe.terms term}, posterior = ref (ref []),
    counted = block.counted - scale, due = true, full = block.full && full});
  -- A weight that may be zero cannot wait, since a particle has no errors after that.
  if block.full && full then 0.0 else owed plate)

-- Links two free plates by a table that has a row for each state of the first. The older plate
-- goes below the newer. Gives the term for the upper one.
let link = lam first : Plate. lam second : Plate. lam chances.
  let isAbove = (blockOf first).born > (blockOf second).born in
  match if isAbove then (first, second) else (second, first) with (parent, lower) in
  settle lower;
  let block = blockOf lower in
  let matrix = if isAbove then chances else flipped chances (stateCount block) in
  {plate = parent, term = _hang lower parent (blockOf parent).low matrix (posterior block),
   full = block.full && _hasNoEmptyRow matrix (stateCount block)}

-- A new plate whose sites depend on those of a free one, by a row for each of its states. It is
-- none if the possible rows are too long or differ in their range.
let plateBelow = outlined (lam limit. lam parent : Plate. lam possible : [Bool]. lam rows : [Row].
  let first = loop (length rows) (certainRow 0) (lam row. lam s.
    if itemAt possible s then itemAt rows s else row) in
  let areAlike = loop (length rows) true (lam so. lam s.
    let row = itemAt rows s in
    so && (!(itemAt possible s) || (row.low == first.low && row.count == first.count))) in
  if !(areAlike && fitsIn (sqrt limit) first) then [] else
  settle parent;
  let above = blockOf parent in
  let below = posterior above in
  let matrix = tabulate first.count (length rows) (lam state. lam s.
    if itemAt possible s then chanceIn (itemAt rows s) state else 0.0) in
  let plate = freePlate parent.count first.low
    (_justTerms above.recipe first.count [Linked {matrix = matrix, below = below}])
    (above.full && _hasNoEmptyRow matrix (length rows)) in
  _hang parent plate first.low matrix below;
  [plate])
