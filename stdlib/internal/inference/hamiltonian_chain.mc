-- A chain of NUTS transitions. Choices that are not coordinates get lightweight steps in between.
include "./chain.mc"
include "./nuts.mc"

type HamiltonianChain = Struct {
  nuts : Nuts, walker : Walker, heldSteps : Int,
  divergences : Int,  -- in its latest `tuneSteps`
  showsWeights : Bool,  -- whether its traces need their log-weights for more than its own steps
  redraws : Int, siteSizes : Array Int  -- of coordinates from their prior, between steps
}

let countHeld = lam trace : Trace. lam coordinates. trace.length - coordinates

-- `changeOne`, among the choices that are not coordinates.
let changeHeld = lam walker : Walker. lam coordinates.
  let held = countHeld walker.current coordinates in
  recursive let find = lam i. lam left.
    if (choiceAt walker.current i).kind == alignedKind then find (i + 1) left
    else if left == 0 then i else find (i + 1) (left - 1)
  in
  if held == 0 then () else
  walker.hasProposed := false; walker.hasChanged := false;
  changeAt walker (find 0 (uniformBelow walker.stream held)) coordinates;
  ()

let moveHeld = lam dynamics : Dynamics. lam steps.
  times steps (lam. changeHeld dynamics.walker dynamics.size);
  times ((steps + 3) / 4) (lam. step dynamics.walker; ())

-- No trajectory finds a narrow peak far away, but a draw from the prior may. Sites are picked
-- equally, so that a lone parameter is tried as often as a whole vector.
let redrawAtSite = lam chain : HamiltonianChain.
  let walker = chain.walker in
  recursive let pick = lam unused : ().
    let index = randomIndex walker in
    let size = at chain.siteSizes (choiceAt walker.current index).site in
    if uniformBelow walker.stream size == 0 then index else pick ()
  in
  let proposed = propose walker in
  markForRedraw proposed (choiceAt proposed (pick ()));
  metropolisHastings walker (lam. if keepsAllChoices walker then 0.0 else minusInfinity);
  ()

-- In few dimensions a fresh draw is often accepted, for the price of one step.
let fewCoordinates = 12
let freshDegrees = 6.0

-- Proposes a draw from a Student t in whitened space.
let drawAfresh = outlined (lam dynamics : Dynamics. lam trial : Point.
  match (dynamics.size, dynamics.walker.stream) with (size, stream) in
  let logExcess = lam point : Point. point.logDensity +
    0.5 * (freshDegrees + int2float size) * log1p (dot point.whitened point.whitened size / freshDegrees) in
  let scale = sqrt (freshDegrees / (-2.0 * log (loop 3 1.0 (lam product. lam. product * (1.0 - uniform stream))))) in
  fill size trial.whitened (lam. scale * gaussian stream);
  differentiateAt dynamics trial;
  if log (uniform stream) < logExcess trial - logExcess dynamics.current
  then copyPoint size dynamics.current trial; keepValues dynamics dynamics.current else ())

-- Now and then the step is short, which frees a chain from a narrow place.
let shortSteps = 0.05

let stepChain = outlined (lam chain : HamiltonianChain. lam stepSize.
  match (chain.walker, chain.nuts.dynamics) with (walker, dynamics) in
  moveHeld dynamics chain.heldSteps;
  times chain.redraws (lam. redrawAtSite chain);
  (if chain.heldSteps + chain.redraws > 0 then relocate dynamics else ());
  (if dynamics.size > 0 && dynamics.current.logDensity > minusInfinity
   then
     times (if dynamics.size <= fewCoordinates then 2 else 0) (lam. drawAfresh dynamics chain.nuts.candidate);
     transition chain.nuts (if uniform walker.stream < shortSteps then 0.3 * stepSize else stepSize)
   else ());
  moveWalker dynamics (chain.heldSteps + chain.redraws == 0 && !chain.showsWeights))

let newHamiltonianChain = lam walker : Walker.
  let chain : HamiltonianChain = newStruct walker.evaluator.target.team "HamiltonianChain" in
  chain.walker := walker;
  chain.siteSizes := newArray walker.evaluator.target.team "Int" walker.evaluator.target.sites;
  eachCoordinate walker.current (lam. lam choice. put chain.siteSizes choice.site (1 + at chain.siteSizes choice.site));
  chain.nuts := newNuts (newDynamics walker (countCoordinates walker.current));
  chain
