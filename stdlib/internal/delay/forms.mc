-- Affine forms over the nodes of a Gaussian network, and the nodes themselves.
include "./deviations.mc"

type Node

-- A slope times a node. A form is a constant plus terms, which are sorted by `id`.
type Term = {id : Int, slope : Float, node : Node}
type Form = {constant : Float, terms : [Term]}

-- The unit of a variance. It may be one over a delayed Gamma variable, which linked nodes then
-- share.
type Unit
con Absolute : () -> Unit
con PerGamma : Ref (Float, Float) -> Unit

-- What all of a particle's nodes share. Of all nodes and observations so far, `narrowest` is the
-- least standard deviation, and `mostTerms` the length of the longest mean.
type Clock = Ref {time : Int, credit : Int, narrowest : Float, mostTerms : Int, pins : Int}

-- A node's distribution given its parents. Parents have smaller stamps than their children. A node
-- with stamp 0 has left the network and equals its mean, as a drawn one does. `uses` counts its
-- children so far. The clock is the particle's own, which keeps the order of arithmetic the same on
-- any number of threads.
type State = {mean : Form, sd : Float, unit : Unit, stamp : Int, uses : Int, clock : Clock}
con Node : Ref State -> Node

let cellOf = lam term : Term. match term.node with Node cell in cell
let stateOf = lam term. deref (cellOf term)
let stampOf = lam term. (stateOf term).stamp

-- The stamp of a pinned node: a constant that stays a term, above all others. See `network.mc`.
let pinnedStamp = negi (slli 1 62)
let isPinned = lam term. stampOf term == pinnedStamp

let constantForm = lam constant : Float. {constant = constant, terms = []}
let withSlope = lam term : Term. lam slope : Float. {id = term.id, slope = slope, node = term.node}
let idAt = lam terms : [Term]. lam i. (itemAt terms i).id

let anyTerm = lam holds. lam terms : [Term].
  foldl (lam found. lam term. found || holds term) false terms

let termsWhere = lam holds. lam terms : [Term].
  foldl (lam kept. lam term. if holds term then snoc kept term else kept) [] terms

-- The terms of a xs + b ys.
let mixTerms = outlined (lam a. lam xs : [Term]. lam b. lam ys : [Term].
  let both = lam i. lam j.
    let x = itemAt xs i in withSlope x (slopeSum (a * x.slope) (b * (itemAt ys j).slope)) in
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
  if n == 0 && (m == 0 || happensToEqual a 1.0) then xs
  else if m == 0 || n == 0 || idAt xs (m - 1) < idAt ys 0 then
    -- A long sum grows in place.
    if happensToEqual a 1.0 && m > 8 then concat xs (map (one b) ys)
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

-- The form with a term added for a node that it lacks.
let including = lam form : Form. lam term : Term.
  let terms = form.terms in
  let place = foldl (lam n. lam other : Term. if other.id < term.id then n + 1 else n) 0 terms in
  {form with terms = create (length terms + 1) (lam i.
    if i == place then term else itemAt terms (if i < place then i else i - 1))}

let isSettled = lam form : Form. !(anyTerm (lam term. stampOf term == 0) form.terms)

let substituted = outlined (lam form : Form.
  recursive let substitute = lam form : Form.
    foldl (lam sum. lam term : Term.
      if stampOf term == 0 then mix 1.0 sum term.slope (substitute (stateOf term).mean) else sum)
      {form with terms = termsWhere (lam term. stampOf term != 0) form.terms} form.terms
  in substitute form)

-- The same form, in nodes that are still in the network.
let settled = lam form. if isSettled form then form else substituted form

-- The value of a form whose nodes are constants.
let valueOf = lam form : Form.
  foldl (lam sum. lam term : Term. sum + term.slope * (stateOf term).mean.constant)
    form.constant form.terms
