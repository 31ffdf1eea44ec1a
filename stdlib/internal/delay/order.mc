-- The order of a Gaussian network's nodes, which is changed by reversing arcs (Shachter and Kenley,
-- 1989).
--
-- A node is Gaussian given its parents. The nodes in use are kept near the top, so that old nodes
-- point at new ones and are freed once the program drops them. Above them go the hubs, which are
-- used far more: a node above a hub would be linked to all the hub's neighbours.
include "./credit.mc"
include "./forms.mc"
include "./gamma.mc"

-- An explicit stack, as a chain may be longer than a recursion can be deep.
type Stack
con Top : ([Term], Stack) -> Stack
con Bottom : () -> Stack

let larger = lam a : Int. lam b. if a > b then a else b

let newClock = lam. ref {time = 0, credit = 0, narrowest = inf, mostTerms = 0, pins = 0}
let tick = lam clock : Clock.
  modref clock {deref clock with time = (deref clock).time + 1}; (deref clock).time

-- Notes a child of these terms.
let noteChild = lam clock : Clock. lam terms : [Term]. lam sd.
  let was = deref clock in
  modref clock {was with credit = earning was.credit (length terms),
                         narrowest = atMost was.narrowest sd,
                         mostTerms = larger was.mostTerms (length terms)}

let spend = lam clock : Clock. lam steps.
  modref clock {deref clock with credit = spending (deref clock).credit steps}

let usesOf = lam term. (stateOf term).uses
let countUse = lam term. modref (cellOf term) {stateOf term with uses = usesOf term + 1}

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

-- The index of the latest term that is neither among `members` nor pinned, or -1.
let latestOutside = outlined (lam terms : [Term]. lam members : [Term].
  recursive let scan = lam i. lam j. lam best. lam latest.
    if i == length terms then best
    else if j < length members && idAt members j < idAt terms i then scan i (j + 1) best latest
    else if j < length members && idAt members j == idAt terms i
    then scan (i + 1) (j + 1) best latest
    else
      let stamp = stampOf (itemAt terms i) in
      if stamp > latest then scan (i + 1) j i stamp else scan (i + 1) j best latest
  in scan 0 0 -1 pinnedStamp)

-- Reverses the arc from the term at `index` to a child that is Gaussian around `mean`. Gives the
-- child's mean and standard deviation without that term. `withChild form gain` adds the child to a
-- form.
let reversed = lam withChild. lam mean : Form. lam sd. lam index.
  let term = itemAt mean.terms index in
  let parent = stateOf term in
  let rest = {mean with terms = without mean.terms index} in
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

-- Reverses arcs until the members have no other parents. Those parents must be at the top.
let raiseAll = lam members : [Term].
  recursive let raise = lam work. lam member : Term.
    let state = stateOf member in
    let index = latestOutside state.mean.terms members in
    if index < 0 then (if work > 0 then spend state.clock work else ()) else
    let withMember = lam form. lam gain. including form (withSlope member gain) in
    match reversed withMember state.mean state.sd index with (mean, sd) in
    modref (cellOf member) {state with mean = mean, sd = sd};
    raise (work + length mean.terms + 1) member in
  let ordered = earliestFirst members in
  iter (raise 0) ordered;
  foldr (lam member. lam.
    let state = stateOf member in
    modref (cellOf member) {state with stamp = negi (tick state.clock)}) () ordered

-- Moves the members to the top. Moving up one set of parents at a time re-roots a chain or a tree
-- without adding an arc.
let gather = outlined (lam members : [Term].
  recursive let setsAbove = lam sets. lam members : [Term].
    let members =
      if anyTerm isPinned members then termsWhere (lam term. !(isPinned term)) members else members in
    let lowest = loop (length members) -1 (lam lowest. lam i.
      let member = itemAt members i in
      refresh (cellOf member);
      if (lowest < 0 || stampOf member > stampOf (itemAt members lowest)) &&
        latestOutside (stateOf member).mean.terms members >= 0
      then i else lowest) in
    if lowest < 0 then sets else
    let state = stateOf (itemAt members lowest) in
    let earlier = termsWhere (lam term. stampOf term < state.stamp) members in
    setsAbove (Top (members, sets)) (mixTerms 1.0 earlier 1.0 state.mean.terms) in
  recursive let raiseEach = lam sets.
    match sets with Top (members, below) then raiseAll members; raiseEach below else () in
  raiseEach (setsAbove (Bottom ()) members))

-- The index of the latest term, whose node it brings up to date; -1 if all are pinned.
let nextUp = lam terms : [Term].
  let index = latestOutside terms [] in
  (if index < 0 then () else refresh (cellOf (itemAt terms index)));
  index

let isHub = lam uses. lam otherUses. uses > 2 * otherUses + 4
let hasParent = lam holds. lam term. anyTerm holds (stateOf term).mean.terms

-- Moves a hub to the top if it is below an ordinary node.
let promote = lam term.
  if hasParent (lam parent. isHub (usesOf term) (usesOf parent)) term then gather [term] else ()

-- Moves the members up, but not past the hubs.
let lift = outlined (lam members : [Term].
  let most = foldl (lam most. lam term. larger most (usesOf term)) 0 members in
  let stays = lam term. stampOf term != 0 && isHub (usesOf term) most in
  recursive let withHubs = lam found. lam front.
    let index = nextUp front in
    if index < 0 then found else
    let term = itemAt front index in
    withHubs (if stays term then mixTerms 1.0 found 1.0 [term] else found)
      (mixTerms 1.0 (without front index) 1.0 (stateOf term).mean.terms)
  in gather (if anyTerm (hasParent stays) members then withHubs members members else members))
