-- Adds terms to plates, and links plates into a tree whose root is the one in use.
--
-- Whatever adds evidence gives the weight that is due now. The rest waits for `settle`.
include "./blocks.mc"

let _asTerm = outlined (lam rows : [[Float]].
  let same = tabulate (length rows) (length rows) (lam s. lam t. if s == t then 1.0 else 0.0) in
  Linked {from = -1, codes = [], matrix = same, below = rows})

-- A recipe over the same columns, with no prior but its terms.
let _justTerms = lam recipe : Recipe. lam size. lam terms.
  {recipe with prior = filled size 1.0, terms = terms}

let _hasNoEmptyRow = outlined (lam matrix : [Float]. lam width.
  loop (length matrix / width) true (lam so. lam s.
    so && sumOf (slice matrix (s * width) width) > 0.0))

-- Multiplies a table by the chances, repeated as often as it takes.
let _timesEach = outlined (lam table : [Float]. lam chances : [Float].
  mapi (lam k. lam p. chanceTimes p (itemAt chances (k % length chances))) table)

-- Puts a free plate below another.
let _hang = lam plate : Plate. lam parent. lam parentLow. lam parentSize. lam tie.
  let block = blockOf plate in
  modref plate.cell (Attached {low = block.low, full = block.full, patterns = block.recipe.patterns,
    tie = tie, parent = parent, parentLow = parentLow, parentSize = parentSize})

-- Frees an attached plate by turning round the links above it, unless those are split.
let _turn = outlined (lam plate : Plate.
  recursive let turn = lam plate : Plate.
    match deref plate.cell with Attached link then
      turn link.parent;
      if !(isFree link.parent) then () else
      settle link.parent;
      let above = blockOf link.parent in
      let below =
        if areMerged above.recipe.patterns then link.tie.below
        else bySite link.patterns link.tie.below in
      let rest = without (Linked {link.tie with below = below}) above.recipe (posterior above) in
      let tie = {from = above.born, codes = link.tie.codes, below = rest,
                 matrix = flipped link.tie.matrix (length rest) (length below)} in
      _hang link.parent plate link.low (length below) tie;
      let recipe = _justTerms above.recipe (length below) [_asTerm below, Linked tie] in
      let full = link.full && above.full && _hasNoEmptyRow tie.matrix (length rest) in
      modref plate.cell
        (Free {freeBlock link.tie.from link.low recipe full with counted = logLikelihoodOf recipe})
    else ()
  in turn plate)

-- Makes the plate the root of its tree, and says whether that could be done.
let freed = lam plate : Plate. isFree plate || (_turn plate; isFree plate)

-- Gives each site of a free plate a column of its own.
let unmerge = outlined (lam plate : Plate.
  seldom ();
  let block = blockOf plate in
  let patterns = block.recipe.patterns in
  if !(areMerged patterns) then () else
  let terms = map (lam term.
    switch term
    case Coded c then Coded {c with codes = map (itemAt c.codes) (deref patterns).columns}
    case Linked l then Linked {l with below = bySite patterns l.below}
    end) block.recipe.terms in
  let recipe = {block.recipe with columns = plate.count, patterns = unmerged (), terms = terms} in
  modref plate.cell (Free {block with recipe = recipe, posterior = newMemo (), untilted = []}))

let _revise = outlined (lam plate : Plate. lam recipe. lam full. lam untilted.
  let block = blockOf plate in
  modref plate.cell (Free {block with recipe = recipe, posterior = newMemo (), due = true,
    full = block.full && full, untilted = untilted});
  -- A weight that may be zero cannot wait, since a particle has no errors after that.
  if block.full && full then 0.0 else owed plate)

let addTerm = outlined (lam plate : Plate. lam term. lam full.
  let block = blockOf plate in
  if length block.recipe.terms < 2
  then _revise plate {block.recipe with terms = snoc block.recipe.terms term} full []
  else
    settle plate;
    modref plate.cell (Free {blockOf plate with counted = 0.0});
    _revise plate (_justTerms block.recipe (stateCount block) [_asTerm (posterior block), term]) full [])

-- Multiplies all the sites of a free plate by the same chance for each state.
let addTilt = outlined (lam plate : Plate. lam chances.
  let block = blockOf plate in
  let full = arePositive chances in
  _revise plate {block.recipe with prior = _timesEach block.recipe.prior chances} full (
    match block.untilted with [old] then [{old with tilt = _timesEach old.tilt chances}]
    else if block.due then []
    else [{recipe = block.recipe, posterior = block.posterior, counted = block.counted, tilt = chances}]))

let _isMerged = lam plate. areMerged (blockOf plate).recipe.patterns

-- Links two free plates by a matrix, or one for each code, with a row for each state of the first.
-- The older plate goes below the newer.
let link = outlined (lam first : Plate. lam second : Plate. lam codes. lam chances.
  (if (if _isMerged first then _isMerged second else !(_isMerged second)) then ()
   else unmerge first; unmerge second);
  let isAbove = (blockOf first).born > (blockOf second).born in
  match if isAbove then (first, second) else (second, first) with (parent, lower) in
  (if null (blockOf lower).untilted then settle lower else ());
  match (blockOf parent, blockOf lower) with (above, block) in
  let matrix = if isAbove then chances else flipped chances (stateCount block) (stateCount above) in
  match
    match block.untilted with [old]
    then (_timesEach matrix old.tilt, memoised old.posterior old.recipe, old.counted - block.counted)
    else (matrix, posterior block, 0.0)
  with (matrix, below, untilting) in
  let tie = {from = block.born, codes = codes, matrix = matrix, below = below} in
  _hang lower parent above.low (stateCount above) tie;
  untilting + addTerm parent (Linked tie) (block.full && _hasNoEmptyRow matrix (stateCount block)))

let _isTieOf = lam link : Link. lam term. match term with Linked l then l.from == link.tie.from else false

-- The plate's link, if that is still a term of a free plate.
let openLink = outlined (lam plate : Plate.
  match deref plate.cell with Attached link then
    match deref link.parent.cell with Free above then
      let terms = above.recipe.terms in
      if exists (length terms) (lam i. _isTieOf link (itemAt terms i)) then [link] else []
    else []
  else [])

-- Multiplies the matrix of an open link by another, or each of its rows by the same chances.
let tighten = outlined (lam plate : Plate. lam chances.
  match deref plate.cell with Attached link in
  let matrix = _timesEach link.tie.matrix chances in
  modref plate.cell (Attached {link with tie = {link.tie with matrix = matrix}});
  let recipe = (blockOf link.parent).recipe in
  let terms = map (lam term.
    match (term, _isTieOf link term) with (Linked l, true) then Linked {l with matrix = matrix} else term)
    recipe.terms in
  _revise link.parent {recipe with terms = terms}
    (link.full && _hasNoEmptyRow matrix (length link.tie.below)) [])
