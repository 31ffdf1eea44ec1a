-- A Gaussian Bayesian network: adding a node, and conditioning on a child.
include "./order.mc"
include "./residues.mc"

-- The most constants that may be pinned. Each widens the network for good.
let _mostPins = 32

-- Pins a constant that dwarfs `sd`: it becomes a term, which can cancel in the slopes of the nodes
-- that depend on it. A node may be a small difference of huge ones, as under vague priors, and
-- their values would otherwise lose it to rounding.
let pinnedIfHuge = lam clock : Clock. lam unit. lam form : Form. lam sd.
  if absf form.constant <= 1e11 * sd || (deref clock).pins == _mostPins then form else
  modref clock {deref clock with pins = (deref clock).pins + 1};
  let pin = {mean = constantForm form.constant, sd = 0.0, unit = unit, stamp = pinnedStamp, uses = 1,
             clock = clock} in
  {constant = 0.0, terms = snoc form.terms {id = tick clock, slope = 1.0, node = Node (ref pin)}}

let newNode = lam clock. lam mean. lam sd. lam unit.
  let mean = pinnedIfHuge clock unit (settled mean) sd in
  iter countUse mean.terms;
  lift mean.terms;
  noteChild clock mean.terms sd;
  let id = tick clock in
  let state = {mean = mean, sd = sd, unit = unit, stamp = id, uses = 0, clock = clock} in
  {constant = 0.0, terms = [{id = id, slope = 1.0, node = Node (ref state)}]}

let _slopeOn = lam node : Term. lam terms : [Term].
  foldl (lam slope. lam term : Term. if term.id == node.id then term.slope else slope) 0.0 terms

-- The error in the slope on `goal` that the way up from `start` gives.
let _errorAt = outlined (lam goal : Term. lam start : [Term]. lam noiseSd.
  recursive let go = lam front : [Term]. lam bulks : [Term]. lam cancelled.
    let index = nextUp front in
    match (itemAt front index, (itemAt bulks index).slope) with (term, bulk) in
    if term.id == goal.id then inheritedError bulk (_slopeOn goal start) cancelled else
    match stateOf term with {mean = {terms = parents}, sd = sd} in
    let squares = map (lam parent : Term. withSlope parent (parent.slope * parent.slope)) parents in
    go (mixTerms 1.0 (without front index) term.slope parents)
      (mixTerms 1.0 (without bulks index) (wholeBulk bulk sd noiseSd) squares)
      (atLeast cancelled (cancelledFrom term.slope (_slopeOn term start) (_slopeOn goal parents)))
  in go start (map (lam term. withSlope term 0.0) start) 0.0)

let _withoutSlope = lam form : Form. lam index.
  {form with terms = mapi (lam i. lam term : Term.
    if i == index then withSlope term (vanished term.slope) else term) form.terms}

-- Goes up from a form until `step mean sd index` has taken out all its terms. Gives the law that
-- is left, the number of steps, the most terms in any, and the terms in all.
let climbed = lam step. lam start : Form. lam noiseSd.
  let steepest = foldl (lam most. lam term : Term. atLeast most (absf term.slope)) 0.0 start.terms in
  let gentlest = foldl (lam least. lam term : Term. gentler least term.slope) inf start.terms in
  let isLeftOver = lam term : Term. lam sd.
    (isResidue term.slope steepest && isResidue term.slope (_slopeOn term start.terms)) ||
      (isVague (stateOf term).sd steepest 0.0 sd && term.slope != 0.0 &&
       isVague (stateOf term).sd (_slopeOn term start.terms) gentlest sd &&
       absf term.slope < _errorAt term start.terms noiseSd) in
  recursive let climb = lam mean : Form. lam sd. lam steps. lam width. lam work.
    let index = nextUp mean.terms in
    if index < 0 then {mean = valueOf mean, sd = sd, steps = steps, width = width, work = work} else
    let size = length mean.terms in
    let term = itemAt mean.terms index in
    let isResidual = isLeftOver term sd in
    match
      if isResidual && hasNoDerivative term.slope then ({mean with terms = without mean.terms index}, sd)
      else step (if isResidual then _withoutSlope mean index else mean) sd index
    with (above, sd) in
    climb above sd (steps + 1) (larger width size) (work + size)
  in climb start noiseSd 0 0 0

-- Conditions on a value that is Gaussian around the form. Gives its predictive mean and standard
-- deviation. If the way to the top was long and narrow, the form's nodes move there.
let conditioned = outlined (lam value. lam mean : Form. lam sd.
  let mean = settled mean in
  let members = mean.terms in
  let withValue = lam form : Form. lam gain. {form with constant = form.constant + gain * value} in
  -- A filter's new state would have to move up at the next step anyway.
  (if anyTerm (lam term. usesOf term > 0) members then () else lift members);
  iter (lam term. countUse term; promote term) members;
  let top = climbed (reversed withValue) mean sd in
  (if top.steps > 2 * top.width + 2 then lift members else ());
  (if null members then () else
   let clock = (stateOf (head members)).clock in
   noteChild clock members sd;
   spend clock (priceOfClimb (deref clock).mostTerms top.work top.width));
  (top.mean, top.sd))

-- The predictive mean and standard deviation of a value that is not known yet. No node changes its
-- distribution.
let predicted = outlined (lam mean : Form. lam sd.
  let sumOut = lam mean : Form. lam sd. lam index.
    let term = itemAt mean.terms index in
    let parent = stateOf term in
    (mix 1.0 {mean with terms = without mean.terms index} term.slope parent.mean,
     hypotenuse (term.slope * parent.sd) sd) in
  match climbed sumOut (settled mean) sd with top in (top.mean, top.sd))

-- Observes or draws a child of a form. `around act mean sd` is a value of the predictive
-- distribution.
let childOf = lam act. lam around. lam mean. lam sd.
  act.either
    (lam y. match conditioned y mean sd with (m, s) in around act m s; ())
    (lam.
      match predicted mean sd with (m, s) in
      let y = around act m s in
      conditioned y mean sd;
      y)

let replaceBy = lam term. lam form. modref (cellOf term)
  {stateOf term with mean = form, sd = 0.0, stamp = 0, uses = 1}
