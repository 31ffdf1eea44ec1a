-- A Gaussian Bayesian network, updated by reversing arcs (Shachter and Kenley, 1989).
--
-- A node is Gaussian given its parents. The nodes in use are kept at the top, so that old nodes
-- point at new ones and are freed once the program drops them.
include "./deviations.mc"
include "./forms.mc"
include "./gamma.mc"

let tick = lam clock. modref clock (deref clock + 1); deref clock

let markUsed = lam term.
  if (stateOf term).isFresh then modref (cellOf term) {stateOf term with isFresh = false} else ()

-- Brings a node up to date with the draws of its parents and its unit.
let refresh = outlined (lam cell : Ref State.
  (if isSettled (deref cell).mean then ()
   else modref cell {deref cell with mean = substituted (deref cell).mean});
  let state = deref cell in
  match state.unit with PerGamma gamma then
    if isDrawnGamma gamma
    then modref cell {state with sd = state.sd / sqrt (deref gamma).1, unit = Absolute ()}
    else ()
  else ())

-- The index of the latest term that is not among `members`, or -1.
let latestOutside = outlined (lam terms : [Term]. lam members : [Term].
  recursive let scan = lam i. lam j. lam best. lam latest.
    if i == length terms then best
    else if j < length members && idAt members j < idAt terms i then scan i (j + 1) best latest
    else if j < length members && idAt members j == idAt terms i
    then scan (i + 1) (j + 1) best latest
    else
      let stamp = stampOf (itemAt terms i) in
      if best < 0 || stamp > latest then scan (i + 1) j i stamp else scan (i + 1) j best latest
  in scan 0 0 -1 0)

-- A child is Gaussian around `mean`. Conditions the term at `index` on it, and gives the child's
-- mean and standard deviation without that term. `withChild form gain` adds the child to a form.
let reversed = lam withChild. lam mean : Form. lam sd. lam index.
  let term = itemAt mean.terms index in
  let parent = stateOf term in
  let rest = without mean index in
  let learnt = learning term.slope parent.sd sd in
  let given = withChild (mix learnt.kept parent.mean (negf learnt.gain) rest) learnt.gain in
  modref (cellOf term) {parent with mean = given, sd = learnt.sd};
  (mix 1.0 rest term.slope parent.mean, learnt.total)

let earliestFirst = lam terms : [Term].
  let stamps = map stampOf terms in
  let ordered = thaw terms in
  iteri (lam i. lam term.
    let rank = foldl (lam n. lam stamp. if stamp < itemAt stamps i then n + 1 else n) 0 stamps in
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
    let withMember = lam form. lam gain. including form (withSlope member gain) in
    match reversed withMember state.mean state.sd index with (mean, sd) in
    modref (cellOf member) {state with mean = mean, sd = sd};
    raise member members
  in
  iter markUsed members;
  gatherAll members)

let gathered = lam form. let form = settled form in gather form.terms; form

let newNode = lam clock. lam mean. lam sd. lam unit.
  let mean = gathered mean in
  let id = tick clock in
  let state = {mean = mean, sd = sd, unit = unit, stamp = id, isFresh = true, clock = clock} in
  {constant = 0.0, terms = [{id = id, slope = 1.0, node = Node (ref state)}]}

-- Conditions on a value that is Gaussian around the form. Gives its predictive mean and standard
-- deviation.
let conditioned = outlined (lam value. lam mean : Form. lam sd.
  let withValue = lam form : Form. lam gain. {form with constant = form.constant + gain * value} in
  recursive let climb = lam mean : Form. lam sd.
    if null mean.terms then (mean.constant, sd) else
    match reversed withValue mean sd (latestOutside mean.terms []) with (mean, sd) in climb mean sd
  in climb (gathered mean) sd)

-- The same, where the value is not known yet; no node changes its distribution.
let predicted = outlined (lam mean : Form. lam sd.
  recursive let climb = lam mean : Form. lam sd.
    if null mean.terms then (mean.constant, sd) else
    let index = latestOutside mean.terms [] in
    let term = itemAt mean.terms index in
    let parent = stateOf term in
    climb (mix 1.0 (without mean index) term.slope parent.mean)
      (hypotenuse (term.slope * parent.sd) sd)
  in climb (gathered mean) sd)

-- `around act mean sd` is a value of the predictive distribution.
let childOf = lam act. lam around. lam mean. lam sd.
  act.either
    (lam y. match conditioned y mean sd with (m, s) in around act m s; ())
    (lam.
      match predicted mean sd with (m, s) in
      let y = around act m s in
      conditioned y mean sd;
      y)

let replaceBy = lam term. lam form. modref (cellOf term)
  {stateOf term with mean = form, sd = 0.0, stamp = 0, isFresh = false}

-- The value of a form. `prepare` leaves a node with no undrawn parent, and `sample` then draws it.
let drawForm = lam prepare. lam sample. lam form : Form.
  let form = settled form in
  foldl (lam sum. lam term : Term.
    (if stampOf term == 0 then () else
      prepare term;
      refresh (cellOf term);
      replaceBy term (constantForm (sample (stateOf term))));
    sum + term.slope * (stateOf term).mean.constant) form.constant form.terms

-- Draws the form's own nodes, and no others.
let drawAlone = lam sample. drawForm (lam term. gather [term]) sample

-- Draws its ancestors too, which reverses no arc.
let drawWithAncestors = lam sample. lam form.
  recursive let valueOf = lam form. drawForm (lam term. valueOf (stateOf term).mean; ()) sample form
  in valueOf form
