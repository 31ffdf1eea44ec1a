-- A Gaussian Bayesian network: adding a node, conditioning on a child, and drawing.
include "./order.mc"

let newNode = lam clock. lam mean. lam sd. lam unit.
  let mean = settled mean in
  iter countUse mean.terms;
  lift mean.terms;
  earn clock mean.terms;
  let id = tick clock in
  let state = {mean = mean, sd = sd, unit = unit, stamp = id, uses = 0, clock = clock} in
  {constant = 0.0, terms = [{id = id, slope = 1.0, node = Node (ref state)}]}

-- Conditions on a value that is Gaussian around the form. Gives its predictive mean and standard
-- deviation. If the way to the top was long and narrow, the form's nodes move there.
let conditioned = outlined (lam value. lam mean : Form. lam sd.
  let mean = settled mean in
  let members = mean.terms in
  let withValue = lam form : Form. lam gain. {form with constant = form.constant + gain * value} in
  recursive let climb = lam mean : Form. lam sd. lam steps. lam width. lam work.
    if null mean.terms then
      (if null members then ()
       else let clock = (stateOf (head members)).clock in earn clock members; spend clock work);
      (if steps > 2 * width + 2 then lift members else ());
      (mean.constant, sd)
    else
      match reversed withValue mean sd (nextUp mean.terms) with (above, sd) in
      climb above sd (steps + 1) (larger width (length mean.terms)) (work + length above.terms + 1)
  in
  -- A filter's new state would have to move up at the next step anyway.
  (if anyTerm (lam term. usesOf term > 0) members then () else lift members);
  iter (lam term. countUse term; promote term) members;
  climb mean sd 0 0 0)

-- The same, where the value is not known yet; no node changes its distribution.
let predicted = outlined (lam mean : Form. lam sd.
  recursive let climb = lam mean : Form. lam sd.
    if null mean.terms then (mean.constant, sd) else
    let index = nextUp mean.terms in
    let term = itemAt mean.terms index in
    let parent = stateOf term in
    climb (mix 1.0 {mean with terms = without mean.terms index} term.slope parent.mean)
      (hypotenuse (term.slope * parent.sd) sd)
  in climb (settled mean) sd)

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
  {stateOf term with mean = form, sd = 0.0, stamp = 0, uses = 1}

-- The value of a form. `drawNode` is called on each of its nodes that is still in the network.
let drawForm = lam drawNode. lam form : Form.
  let form = settled form in
  foldl (lam sum. lam term : Term.
    (if stampOf term == 0 then () else drawNode term);
    sum + term.slope * (stateOf term).mean.constant) form.constant form.terms

-- `sample` draws a node that has no parents.
let drawRootNode = lam sample. lam term. replaceBy term (constantForm (sample (stateOf term)))

-- Draws the form's own nodes, and no others.
let drawAlone = lam sample. drawForm (lam term. gather [term]; drawRootNode sample term)

-- Draws its ancestors too, which reverses no arc.
let drawWithAncestors = lam sample.
  recursive let drawAll = lam terms : [Term]. lam waiting.
    if null terms then match waiting with Top (terms, waiting) then drawAll terms waiting else ()
    else if stampOf (head terms) == 0 then drawAll (tail terms) waiting
    else
      refresh (cellOf (head terms));
      let parents = (stateOf (head terms)).mean.terms in
      if null parents then drawRootNode sample (head terms); drawAll (tail terms) waiting
      else drawAll parents (Top (terms, waiting))
  in drawForm (lam term. drawAll [term] (Bottom ()))

-- `drawLast` draws a form with its ancestors, which leaves the network thin.
let economiseWith = lam drawLast. lam form : Form.
  if null form.terms then () else
  let clock = (stateOf (head form.terms)).clock in
  if (deref clock).credit >= 0 then ()
  else modref clock {deref clock with credit = 0}; drawLast form; ()
