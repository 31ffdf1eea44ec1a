-- Arithmetic on the posteriors of many independent sites at once.
--
-- Posteriors are rows, one per state, so every inner loop runs along the columns and vectorises.
-- The kernels take four states at a time, whatever their number.
include "./loops.mc"
include "./patterns.mc"

-- Evidence on each site: a chance for each of its states.
type Term
-- Evidence from data: there is a code for each column, and `table` has a row for each code.
con Coded : {codes : [Int], table : [Float]} -> Term
-- The mean, over the posterior `below` of the plate that was born at `from`, of the state's row in
-- `matrix`. If there is a code for each site, there is a matrix for each code.
type Tie = {from : Int, codes : [Int], matrix : [Float], below : [[Float]]}
con Linked : Tie -> Term

-- How to compute a block's posterior: in each column, the prior times at most two terms,
-- normalised.
type Recipe = {columns : Int, patterns : Ref Patterns, prior : [Float], terms : [Term]}

-- The recipe with the codes of its links by column.
let _condensed = outlined (lam recipe : Recipe.
  let hasCodes = lam so. lam term. so || (match term with Linked {codes = ![]} then true else false) in
  if !(foldl hasCodes false recipe.terms) then recipe else
  {recipe with terms = map (lam term.
    match term with Linked l then Linked {l with codes = byColumn recipe.patterns l.codes} else term)
    recipe.terms})

-- Where a state's row starts among the matrices, at a site or column.
let rowStart = lam tie : Tie. lam size. lam state. lam site.
  ((if null tie.codes then 0 else itemAt tie.codes site * size) + state) * length tie.below

let filled = outlined (lam count. lam x : Float. create count (lam. x))

let _groups = lam size. (size + 3) / 4

-- A group of four rows. Past the end the last row is repeated, and gets a coefficient of 0.
let _fourRows = lam rows : [[Float]]. lam group.
  create 4 (lam j. itemAt rows (if 4 * group + j < length rows then 4 * group + j else length rows - 1))

let _fourOf = lam size. lam group. lam coefficient.
  create 4 (lam j. if 4 * group + j < size then coefficient (4 * group + j) else 0.0)

let _isNothing = lam four. sumOf four == 0.0
let _dot = lam four. lam rows. lam site. sumOver 4 (lam j. itemAt four j * itemAt (itemAt rows j) site)

-- One shared row of zeros from which the sums start, and which stays in the cache.
let _zeros = lam sites. repeated sites 0.0

let _combination = outlined (lam sites. lam coefficients : [Float]. lam rows.
  let sum = loop (_groups (length rows)) [] (lam sum. lam group.
    let four = _fourOf (length rows) group (itemAt coefficients) in
    let part = _dot four (_fourRows rows group) in
    if _isNothing four then sum
    else if null sum then create sites part
    else create sites (lam i. itemAt sum i + part i)) in
  if null sum then filled sites 0.0 else sum)

-- An Int that is negative if the chance is below `tiny`. Joined by `ori`, it vectorises where a
-- minimum does not.
let _margin = lam p. floatBits p - floatBits tiny
let _arePlain = outlined (lam chances. foldl (lam margins. lam p. ori margins (_margin p)) 0 chances >= 0)

-- The prior times the terms at one site, by the slow arithmetic that cannot underflow.
let _carefully = outlined (lam recipe : Recipe. lam state. lam site.
  foldl (lam p. lam term. chanceTimes p (
    switch term
    case Coded c then itemAt c.table (itemAt c.codes site * length recipe.prior + state)
    case Linked l then
      let start = rowStart l (length recipe.prior) state site in
      chanceSum (length l.below) (lam t.
        chanceTimes (itemAt l.matrix (start + t)) (itemAt (itemAt l.below t) site))
    end)) (itemAt recipe.prior state) recipe.terms)

-- The most codes among which choosing is quicker than looking up, such as four bases and a gap.
let _fewCodes = 5
let _chosenBy = lam code. lam option.
  loop (_fewCodes - 1) (option 0) (lam found. lam k. if code == k + 1 then option (k + 1) else found)

let _unnormalised = lam recipe : Recipe. lam state.
  let size = length recipe.prior in
  let prior = itemAt recipe.prior state in
  let rowOf = outlined (lam term. lam size. lam state. lam sites.
    switch term
    case Coded c then
      let entry = lam code. itemAt c.table (code * size + state) in
      if length c.table > size * _fewCodes then map entry c.codes else
      let byCode = create _fewCodes (lam code. if code * size < length c.table then entry code else 0.0) in
      map (lam code. _chosenBy code (itemAt byCode)) c.codes
    case Linked l then
      if null l.codes
      then _combination sites (slice l.matrix (state * length l.below) (length l.below)) l.below
      else create sites (lam i.
        let start = rowStart l size state i in
        loop (length l.below) 0.0 (lam sum. lam t.
          sum + itemAt l.matrix (start + t) * itemAt (itemAt l.below t) i))
    end) in
  let factor = lam index.
    if index < length recipe.terms then rowOf (itemAt recipe.terms index) size state recipe.columns
    else filled recipe.columns 1.0 in
  match (factor 0, factor 1) with (first, second) in
  create recipe.columns (lam i. prior * itemAt first i * itemAt second i)

let _allPlain = lam rows. foldl (lam so. lam row. so && _arePlain row) true rows

let _rowsOf = outlined (lam recipe : Recipe. create (length recipe.prior) (_unnormalised recipe))
let _sums = lam rows. _combination (length (itemAt rows 0)) (filled (length rows) 1.0) rows

let _overTheirSums = outlined (lam rows : [[Float]].
  let shares = map (divf 1.0) (_sums rows) in
  map (mapi (lam i. lam p. p * itemAt shares i)) rows)

let _carefulPosterior = outlined (lam recipe : Recipe. lam rows : [[Float]].
  let rows = mapi (lam s. mapi (lam i. lam p. if p >= tiny then p else _carefully recipe s i)) rows in
  let totals = create recipe.columns (lam i.
    chanceSum (length rows) (lam s. itemAt (itemAt rows s) i)) in
  map (mapi (lam i. lam p. chanceOver p (itemAt totals i))) rows)

let posteriorOf = outlined (lam recipe : Recipe.
  let recipe = _condensed recipe in
  let rows = _rowsOf recipe in
  if _allPlain rows then _overTheirSums rows else _carefulPosterior recipe rows)

let _carefulQuotient = outlined (lam posterior : [[Float]]. lam message : [[Float]].
  seldom ();
  let logs = mapi (lam s. mapi (lam i. lam p.
    if p == 0.0 then impossible else logOfChance p - logOfChance (itemAt (itemAt message s) i)))
    posterior in
  let scales = mapi (lam i. lam. scaleOf (map (lam row. itemAt row i) logs)) (itemAt logs 0) in
  map (mapi (lam i. lam w. chanceOfLog (w - itemAt scales i))) logs)

-- What a posterior would be without one of its terms, up to a factor at each site.
let without = lam term. lam recipe : Recipe. lam posterior : [[Float]].
  let message = posteriorOf {recipe with prior = filled (length posterior) 1.0, terms = [term]} in
  let rest = _overTheirSums
    (mapi (lam s. mapi (lam i. lam p. p / itemAt (itemAt message s) i)) posterior) in
  if _allPlain posterior && _allPlain message && _allPlain rest then rest
  else _carefulQuotient posterior message

-- The likelihood of each site needs no posterior: with the node's own state summed out first, it
-- is a bilinear form in the two terms.

-- The matrix whose entry (a, b) is the sum over states of prior * left (a, state) * right (b,
-- state).
let _coupling = outlined (lam prior : [Float]. lam left : [Float]. lam right : [Float].
  let size = length prior in
  tabulate (length left / size) (length right / size) (lam a. lam b.
    let sum = lam size.
      sumOver size (lam s. itemAt prior s * itemAt left (a * size + s) * itemAt right (b * size + s)) in
    -- For DNA, a loop would cost more than its terms.
    if size == 4 then sum 4 else sum size))

-- Transposes each of one or more matrices.
let flipped = outlined (lam matrices : [Float]. lam rows. lam columns.
  if length matrices == rows * columns then transposed rows columns matrices
  else tabulate (length matrices / rows) rows (lam k. lam row.
    itemAt matrices ((k / columns * rows + row) * columns + k % columns)))

let _bothCoded = lam prior : [Float]. lam left : {codes : [Int], table : [Float]}.
                 lam right : {codes : [Int], table : [Float]}.
  let size = length prior in
  let width = length right.table / size in
  if length left.table / size * width <= length left.codes then
    let pairs = _coupling prior left.table right.table in
    mapi (lam i. lam code. itemAt pairs (code * width + itemAt right.codes i)) left.codes
  else
    mapi (lam i. lam code. loop size 0.0 (lam sum. lam s.
      sum + itemAt prior s * itemAt left.table (code * size + s)
        * itemAt right.table (itemAt right.codes i * size + s))) left.codes

let _codedAndLinked = outlined (lam prior : [Float]. lam left : {codes : [Int], table : [Float]}.
                                lam right : Tie.
  let width = length right.below in
  let pairs = _coupling prior left.table (flipped right.matrix (length prior) width) in
  loop (_groups width) (_zeros (length left.codes)) (lam sum. lam group.
    let rows = _fourRows right.below group in
    let fours = tabulate (length pairs / width) 4 (lam code. lam j.
      if 4 * group + j < width then itemAt pairs (code * width + 4 * group + j) else 0.0) in
    let added = lam entry. mapi (lam i. lam code.
      itemAt sum i + _dot (create 4 (entry code)) rows i) left.codes in
    if length fours > 4 * _fewCodes then added (lam code. lam j. itemAt fours (4 * code + j)) else
    let byCode = create _fewCodes (lam code. create 4 (lam j.
      if 4 * code < length fours then itemAt fours (4 * code + j) else 0.0)) in
    added (lam code. lam j. _chosenBy code (lam k. itemAt (itemAt byCode k) j))))

let _bothLinked = lam sites. lam prior : [Float]. lam left : Tie. lam right : Tie.
  match (length left.below, length right.below) with (height, width) in
  let pairs = _coupling prior (flipped left.matrix (length prior) height)
    (flipped right.matrix (length prior) width) in
  loop (_groups height * _groups width) (_zeros sites) (lam sum. lam tile.
    match (tile / _groups width, tile % _groups width) with (down, across) in
    let entries = create (opaque 16) (lam k.
      match (4 * down + k / 4, 4 * across + k % 4) with (a, b) in
      if a < height && b < width then itemAt pairs (a * width + b) else 0.0) in
    if _isNothing entries then sum else
    let fours = create 4 (lam a. create 4 (lam b. itemAt entries (4 * a + b))) in
    match (_fourRows left.below down, _fourRows right.below across) with (lefts, rights) in
    create sites (lam i. itemAt sum i + _dot (map (lam four. _dot four rights i) fours) lefts i))

-- The number of mantissas that can be multiplied without overflow.
let _run = 1000

-- The sum of the logarithms, with one call of `log` per run; NaN if a chance is below `tiny`.
let _logOfProduct = lam chances : [Float].
  loop ((length chances + _run - 1) / _run) 0.0 (lam sum. lam index.
    let left = length chances - index * _run in
    let run = slice chances (index * _run) (if left < _run then left else _run) in
    let parts = foldl (lam parts : (Float, Int, Int). lam p.
      let mantissa = p * bitsFloat (slli (2046 - srli (floatBits p) 52) 52) in
      (mulAnyOrder parts.0 mantissa, parts.1 + srli (floatBits p) 52, ori parts.2 (_margin p)))
      (1.0, 0, 0) run in
    if parts.2 < 0 then nan
    else sum + log parts.0 + log 2.0 * int2float (parts.1 - 1023 * length run))

let _carefulLogLikelihood = outlined (lam recipe : Recipe. lam chances : [Float].
  seldom ();
  let repeats = (deref recipe.patterns).repeats in
  let singles = recipe.columns - length repeats in
  loop recipe.columns 0.0 (lam sum. lam i.
    let p = itemAt chances i in
    let p = if p >= tiny then p else chanceSum (length recipe.prior) (lam s. _carefully recipe s i) in
    sum + logOfChance p * (if i < singles then 1.0 else itemAt repeats (i - singles))))

let logLikelihoodOf = outlined (lam recipe : Recipe.
  let recipe = _condensed recipe in
  let prior = recipe.prior in
  let term = lam index.
    if index < length recipe.terms then itemAt recipe.terms index
    else Coded {codes = create recipe.columns (lam. 0), table = filled (length prior) 1.0} in
  let chances =
    switch (term 0, term 1)
    case (Linked {codes = ![]}, _) | (_, Linked {codes = ![]}) then _sums (_rowsOf recipe)
    case (Coded left, Coded right) then _bothCoded prior left right
    case (Coded left, Linked right) then _codedAndLinked prior left right
    case (Linked left, Coded right) then _codedAndLinked prior right left
    case (Linked left, Linked right) then _bothLinked recipe.columns prior left right
    end in
  let repeats = (deref recipe.patterns).repeats in
  let singles = recipe.columns - length repeats in
  let sum = _logOfProduct (slice chances 0 singles) + sumOver (length repeats) (lam i.
    let p = itemAt chances (singles + i) in itemAt repeats i * log (if p >= tiny then p else nan)) in
  if isNaN sum then _carefulLogLikelihood recipe chances else sum)
