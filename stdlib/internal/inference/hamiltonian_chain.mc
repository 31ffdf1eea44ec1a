-- A chain of NUTS transitions. Choices that are not coordinates get lightweight steps in between.
include "./chain.mc"
include "./nuts.mc"

type HamiltonianChain = Struct {
  nuts : Nuts, walker : Walker, heldSteps : Int,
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

-- Now and then the step is short, which frees a chain from a narrow place.
let shortSteps = 0.05

let stepChain = outlined (lam chain : HamiltonianChain. lam stepSize.
  match (chain.walker, chain.nuts.dynamics) with (walker, dynamics) in
  times chain.heldSteps (lam. changeHeld walker dynamics.size);
  times ((chain.heldSteps + 3) / 4) (lam. step walker; ());
  times chain.redraws (lam. redrawAtSite chain);
  (if chain.heldSteps + chain.redraws > 0 then relocate dynamics else ());
  (if dynamics.size > 0 && dynamics.current.logDensity > minusInfinity
   then transition chain.nuts (if uniform walker.stream < shortSteps then 0.3 * stepSize else stepSize) else ());
  followPoint dynamics)

let newHamiltonianChain = lam walker : Walker.
  let chain : HamiltonianChain = newStruct walker.evaluator.target.team "HamiltonianChain" in
  chain.walker := walker;
  chain.siteSizes := newArray walker.evaluator.target.team "Int" walker.evaluator.target.sites;
  eachCoordinate walker.current (lam. lam choice. put chain.siteSizes choice.site (1 + at chain.siteSizes choice.site));
  chain.nuts := newNuts (newDynamics walker 0.25);
  chain
