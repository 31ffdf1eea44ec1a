-- A Gaussian Bayesian network, updated by reversing arcs (Shachter and Kenley, 1989).
-- No variance is found by subtraction, so none loses its precision or turns negative.
--
-- A node is Gaussian given its parents. The nodes in use are kept at the top, so that old nodes
-- point at new ones and are freed once the program drops them.
include "./gamma.mc"

type Node

-- An affine form. Its terms are sorted by `id`.
type Term = {id : Int, slope : Float, node : Node}
type Form = {constant : Float, terms : [Term]}

-- A variance may be in units of one over a delayed Gamma variable, which linked nodes then share.
type Unit
con Absolute : () -> Unit
con PerGamma : Ref (Float, Float) -> Unit

-- Parents have smaller stamps than their children; a drawn node has stamp 0. The clock is the
-- particle's own, which keeps the order of arithmetic the same on any number of threads.
type State = {mean : Form, variance : Float, unit : Unit, stamp : Int, clock : Ref Int}
con Node : Ref State -> Node

let cellOf = lam term : Term. match term.node with Node cell in cell
let stateOf = lam term. deref (cellOf term)
let stampOf = lam term. (stateOf term).stamp
let tick = lam clock. modref clock (deref clock + 1); deref clock

let constantForm = lam constant : Float. {constant = constant, terms = []}
let withSlope = lam term : Term. lam slope : Float. {id = term.id, slope = slope, node = term.node}
let scaledTerms = lam c. lam terms : [Term].
  map (lam term : Term. withSlope term (c * term.slope)) terms
let idAt = lam terms : [Term]. lam i. (itemAt terms i).id

let termsWhere = lam holds. lam terms : [Term].
  foldl (lam kept. lam term. if holds term then snoc kept term else kept) [] terms

-- a xs + b ys
let mixTerms = outlined (lam a. lam xs : [Term]. lam b. lam ys : [Term].
  let both = lam i. lam j.
    let x = itemAt xs i in withSlope x (a * x.slope + b * (itemAt ys j).slope) in
  let one = lam c. lam term : Term. withSlope term (c * term.slope) in
  let m = length xs in
  let n = length ys in
  recursive let agree = lam i. i == m || (idAt xs i == idAt ys i && agree (i + 1)) in
  recursive let merge = lam merged. lam i. lam j.
    if i == m && j == n then merged
    else if j == n || (i < m && idAt xs i < idAt ys j)
    then merge (snoc merged (one a (itemAt xs i))) (i + 1) j
    else if i == m || idAt ys j < idAt xs i then merge (snoc merged (one b (itemAt ys j))) i (j + 1)
    else merge (snoc merged (both i j)) (i + 1) (j + 1) in
  if n == 0 && (m == 0 || a == 1.0) then xs
  else if m == 0 || n == 0 || idAt xs (m - 1) < idAt ys 0 then
    -- A long sum grows in place.
    if a == 1.0 && m > 8 then concat xs (scaledTerms b ys)
    else create (m + n) (lam i. if i < m then one a (itemAt xs i) else one b (itemAt ys (i - m)))
  else if m == n && agree 0 then create m (lam i. both i i)
  else merge [] 0 0)

let mix = lam a. lam x : Form. lam b. lam y : Form.
  {constant = a * x.constant + b * y.constant, terms = mixTerms a x.terms b y.terms}

let without = lam terms : [Term]. lam index.
  let n = length terms - 1 in
  if index == n then slice terms 0 n
  else if index == 0 then slice terms 1 n
  else create n (lam i. itemAt terms (if i < index then i else i + 1))

let hasDrawn = lam form : Form.
  foldl (lam found. lam term. found || stampOf term == 0) false form.terms

let substituted = outlined (lam form : Form.
  let valueOf = lam term : Term.
    if stampOf term == 0 then term.slope * (stateOf term).mean.constant else 0.0 in
  {constant = foldl (lam sum. lam term. sum + valueOf term) form.constant form.terms,
   terms = termsWhere (lam term. stampOf term != 0) form.terms})

-- The same form with no drawn node in it.
let settled = lam form. if hasDrawn form then substituted form else form

-- Brings a node up to date with the draws of its parents and its unit.
let refresh = outlined (lam cell : Ref State.
  (if hasDrawn (deref cell).mean
   then modref cell {deref cell with mean = substituted (deref cell).mean} else ());
  let state = deref cell in
  match state.unit with PerGamma gamma then
    if isDrawnGamma gamma
    then modref cell {state with variance = state.variance / (deref gamma).1, unit = Absolute ()}
    else ()
  else ())

-- The index of the latest term that is not among `members`, or -1.
let latestOutside = outlined (lam terms : [Term]. lam members : [Term].
  recursive let scan = lam i. lam j. lam best.
    if i == length terms then best
    else if j < length members && idAt members j < idAt terms i then scan i (j + 1) best
    else if j < length members && idAt members j == idAt terms i then scan (i + 1) (j + 1) best
    else scan (i + 1) j
      (if best < 0 || stampOf (itemAt terms i) > stampOf (itemAt terms best) then i else best)
  in scan 0 0 -1)

-- `child` is Gaussian with this mean and variance. Makes it a parent of the mean's term at `index`,
-- and gives its mean and variance without that term.
let reversed = outlined (lam child : Form. lam mean : Form. lam variance. lam index.
  let term = itemAt mean.terms index in
  let parent = stateOf term in
  let rest = {constant = mean.constant, terms = without mean.terms index} in
  let total = term.slope * term.slope * parent.variance + variance in
  let kept = variance / total in
  let gain = term.slope * parent.variance / total in
  let given =
    if null child.terms
    then mix kept parent.mean (negf gain) {rest with constant = rest.constant - child.constant}
    else mix kept parent.mean gain (mix 1.0 child -1.0 rest) in
  modref (cellOf term) {parent with mean = given, variance = kept * parent.variance};
  (mix 1.0 rest term.slope parent.mean, total))

let earliestFirst = lam terms : [Term].
  let ordered = thaw terms in
  iter (lam term.
    let stamp = stampOf term in
    let rank = foldl (lam n. lam other. if stampOf other < stamp then n + 1 else n) 0 terms in
    bufferSet ordered rank term) terms;
  freeze ordered

-- Reverses arcs until no member has a parent that is not a member. Moving up one set of parents at
-- a time re-roots a chain or a tree without adding an arc.
let gather = outlined (lam members : [Term].
  recursive
  let gatherAll = lam members : [Term].
    let lowest = loop (length members) -1 (lam lowest. lam i.
      let member = itemAt members i in
      refresh (cellOf member);
      if (lowest < 0 || stampOf member > stampOf (itemAt members lowest)) &&
        latestOutside (stateOf member).mean.terms members >= 0
      then i else lowest) in
    if lowest < 0 then () else
    let state = stateOf (itemAt members lowest) in
    let earlier = termsWhere (lam term. stampOf term < state.stamp) members in
    gatherAll (mixTerms 1.0 earlier 1.0 state.mean.terms);
    let ordered = earliestFirst members in
    iter (lam member. raise member members) ordered;
    foldr (lam member. lam.
      modref (cellOf member) {stateOf member with stamp = negi (tick state.clock)}) () ordered
  let raise = lam member : Term. lam members.
    let state = stateOf member in
    let index = latestOutside state.mean.terms members in
    if index < 0 then () else
    let itself = {constant = 0.0, terms = [withSlope member 1.0]} in
    match reversed itself state.mean state.variance index with (mean, variance) in
    modref (cellOf member) {state with mean = mean, variance = variance};
    raise member members
  in gatherAll members)

let gathered = lam form. let form = settled form in gather form.terms; form

let newNode = lam clock. lam mean. lam variance. lam unit.
  let mean = gathered mean in
  let id = tick clock in
  let state = {mean = mean, variance = variance, unit = unit, stamp = id, clock = clock} in
  {constant = 0.0, terms = [{id = id, slope = 1.0, node = Node (ref state)}]}

-- Conditions on a value that is Gaussian around the form. Gives its predictive mean and variance.
let conditioned = outlined (lam value. lam mean : Form. lam variance.
  recursive let climb = lam mean : Form. lam variance.
    if null mean.terms then (mean.constant, variance) else
    match reversed (constantForm value) mean variance (latestOutside mean.terms []) with (m, v) in
    climb m v
  in climb (gathered mean) variance)

-- The predictive mean and variance of a value that is Gaussian around the form; no node changes its
-- distribution.
let predicted = outlined (lam mean : Form. lam variance.
  recursive let climb = lam mean : Form. lam variance.
    if null mean.terms then (mean.constant, variance) else
    let index = latestOutside mean.terms [] in
    let term = itemAt mean.terms index in
    let parent = stateOf term in
    climb (mix 1.0 {mean with terms = without mean.terms index} term.slope parent.mean)
      (variance + term.slope * term.slope * parent.variance)
  in climb (gathered mean) variance)

-- `around act mean variance` is a value of the predictive distribution.
let childOf = lam act. lam around. lam mean. lam variance.
  act.either
    (lam y. match conditioned y mean variance with (m, v) in around act m v; ())
    (lam.
      match predicted mean variance with (m, v) in
      let y = around act m v in
      conditioned y mean variance;
      y)

-- The value of a form. `prepare` leaves a node with no undrawn parent, and `sample` then draws it.
let drawForm = lam prepare. lam sample. lam form : Form.
  foldl (lam sum. lam term : Term.
    let cell = cellOf term in
    (if stampOf term == 0 then () else
      prepare term;
      refresh cell;
      let state = deref cell in
      modref cell {state with mean = constantForm (sample state), variance = 0.0, stamp = 0});
    sum + term.slope * (deref cell).mean.constant) form.constant form.terms

-- Draws the form's own nodes, and no others.
let drawAlone = lam sample. drawForm (lam term. gather [term]) sample

-- Draws its ancestors too, which reverses no arc.
let drawWithAncestors = lam sample. lam form.
  recursive let valueOf = lam form. drawForm (lam term. valueOf (stateOf term).mean; ()) sample form
  in valueOf form
