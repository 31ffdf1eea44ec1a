-- Gaussian variables of which each depends on at most one other, as along a path or in a hierarchy.
--
-- The variable in use is made the root of its tree, so old ones point at new ones and are freed
-- once the program drops them. A drawn variable is a root whose standard deviation is 0.
include "./credit.mc"
include "./lines.mc"
include "./uses.mc"

type Link
type Law = {constant : Float, slope : Float, sd : Float, parent : Link}
con Parent : Ref Law -> Link
con Root : Int -> Link  -- with the credit of its tree
type OfNode = Line (Ref Law)

-- A path down from the root, kept as a list since a chain may be longer than a recursion can be
-- deep.
type Descent
con Step : (Ref Law, Descent) -> Descent
con Arrived : () -> Descent

let rootLaw = lam credit. lam mean. lam sd.
  {constant = mean, slope = 0.0, sd = sd, parent = Root credit}
let creditOf = lam law : Law. match law.parent with Root credit then credit else 0

-- Calls `step parent child` on each arc from the root down to the cell.
let descendTo = lam step. lam cell : Ref Law.
  recursive let down = lam parent. lam rest.
    match rest with Step (child, rest) then step parent child; down child rest else () in
  recursive let up = lam cell : Ref Law. lam below.
    match (deref cell).parent with Parent parent then up parent (Step (cell, below))
    else down cell below
  in up cell (Arrived ())

let stepsOfReversal = 2

-- Reverses the arc from a root to its child, which becomes the root.
let reverseArc = lam parent : Ref Law. lam child : Ref Law.
  match (deref parent, deref child) with (above, below) in
  let mean = below.constant + below.slope * above.constant in
  -- Each part of a tree that is cut may spend what the whole has earned.
  if above.sd == 0.0 || happensToEqual below.slope 0.0
  then modref child (rootLaw (creditOf above) mean below.sd) else
  let learnt = learning below.slope above.sd below.sd in
  modref parent {constant = learnt.kept * above.constant - learnt.gain * below.constant,
                 slope = learnt.gain, sd = learnt.sd, parent = Parent child};
  modref child (rootLaw (spending (creditOf above) stepsOfReversal) mean learnt.total)

-- Makes a variable the root, and gives its mean and standard deviation.
let momentsOf = outlined (lam cell : Ref Law.
  descendTo reverseArc cell;
  let law = deref cell in
  modref cell (rootLaw (earning (creditOf law) 1) law.constant law.sd);
  (law.constant, law.sd))

let prior = lam. lam mean. lam sd. checkPrior mean sd; line (ref (rootLaw 0 mean sd)) 1.0 0.0

let meanOf = lam x : OfNode. x.slope * (momentsOf x.cell).0 + x.offset

let withNoise = lam x : OfNode. lam mean. lam sd.
  line (ref {constant = x.offset + mean, slope = x.slope, sd = sd, parent = Parent x.cell}) 1.0 0.0

let child = lam. lam x. lam sd. checkPrior (meanOf x) sd; withNoise x 0.0 sd

-- Adds to `x` noise that nothing else has seen, and whose variable is therefore not needed.
let absorbing = lam x : OfNode. lam noise : OfNode.
  momentsOf x.cell;
  withNoise x (meanOf noise) (absf (noise.slope * (deref noise.cell).sd))

let gaussian = lam. lam act. lam x : OfNode. lam sd.
  childOfLine x (momentsOf x.cell) (aroundAbsolute act) sd
    (lam mean. lam sd. modref x.cell {deref x.cell with constant = mean, sd = sd})

let gaussianGap = onGap gaussian difference

let drawGiven = lam cell. lam mean. lam sd.
  modref cell (rootLaw (creditOf (deref cell)) (if sd == 0.0 then mean else drawAround mean sd) 0.0)

let drawRoot = lam cell : Ref Law.
  match deref cell with law in if law.sd == 0.0 then () else drawGiven cell law.constant law.sd

let rootValue = lam x : OfNode. drawRoot x.cell; x.slope * (deref x.cell).constant + x.offset
let draw = lam. lam x : OfNode. momentsOf x.cell; rootValue x

-- Draws a variable with its ancestors, which reverses no arc.
let drawAncestry = outlined (descendTo (lam parent. lam child : Ref Law.
  drawRoot parent;
  match deref child with law in
  drawGiven child (law.constant + law.slope * (deref parent).constant) law.sd))

let drawLast = lam. lam x : OfNode. drawAncestry x.cell; rootValue x

-- Draws the variable if the credit is overdrawn. That cuts its tree in two, which shortens later
-- walks.
let economise = lam x : OfNode.
  descendTo reverseArc x.cell;
  if creditOf (deref x.cell) >= 0 then ()
  else drawRoot x.cell; modref x.cell {deref x.cell with parent = Root bankrupt}
