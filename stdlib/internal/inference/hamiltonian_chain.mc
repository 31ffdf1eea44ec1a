-- A chain of NUTS transitions, with its warm-up. Choices that are not coordinates get lightweight
-- steps in between.
include "./chain.mc"
include "./nuts.mc"
include "./whitening.mc"

type HamiltonianChain = Struct {nuts : Nuts, walker : Walker, heldSteps : Int}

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

let stepChain = outlined (lam chain : HamiltonianChain. lam stepSize.
  match (chain.walker, chain.nuts.dynamics) with (walker, dynamics) in
  (if chain.heldSteps == 0 then () else
   times chain.heldSteps (lam. changeHeld walker dynamics.size);
   times (1 + chain.heldSteps / 4) (lam. step walker; ());
   relocate dynamics);
  (if dynamics.size > 0 && dynamics.current.logDensity > minusInfinity then transition chain.nuts stepSize else ());
  followPoint dynamics)

let newHamiltonianChain = lam walker : Walker.
  let chain : HamiltonianChain = newStruct walker.evaluator.target.team "HamiltonianChain" in
  chain.walker := walker;
  chain.nuts := newNuts (newDynamics walker 0.25);
  chain

let startingDraws = 8

-- The best of a few runs from the prior, and whether any made a choice that is not a coordinate.
let findGoodStart = lam walker : Walker.
  findStart walker;
  loop startingDraws false (lam holds. lam.
    let proposed = proposeFirst walker 0 in
    let isBetter = lives walker && proposed.logWeight > walker.current.logWeight in
    let holds = holds || proposed.length > countCoordinates proposed in
    (if isBetter then adopt walker else ());
    holds)

-- A draw from a vague prior is far worse than a start near zero. Scales begin as the slopes suggest.
let improveStart = lam dynamics : Dynamics. lam trial : Point.
  match (dynamics.size, dynamics.walker.stream, dynamics.current) with (size, stream, current) in
  relocate dynamics;
  times 2 (lam round.
    let reach = if round == 0 then 2.0 else 0.3 in
    fill size trial.whitened (lam i.
      let x = at current.whitened i in if absf x > reach then reach * (2.0 * uniform stream - 1.0) else x);
    differentiateAt dynamics trial;
    if trial.logDensity > current.logDensity + 10.0 * int2float size
    then copyPoint size current trial; keepValues dynamics current; followPoint dynamics else ());
  fill size (scalesOf dynamics.geometry) (lam i. 1.0 / sqrt (between 1.0 1e100 (absf (at current.gradient i))));
  relocate dynamics

let wantedAcceptance = 0.8

-- Doubles or halves the step size until one step is accepted about as often as is wanted.
let guessStepSize = lam nuts : Nuts.
  match (nuts.dynamics, nuts.candidate) with (dynamics, point) in
  let isAccepted = lam step.
    copyPoint dynamics.size point dynamics.current;
    drawGaussians dynamics.size dynamics.walker.stream point.momentum;
    let before = energyOf dynamics.size point in
    leapfrog dynamics point step;
    before - energyOf dynamics.size point > log wantedAcceptance in
  recursive let search = lam step. lam factor.
    if step > 1.0 || step < 1e-30 || isAccepted (step * factor) != (factor > 1.0) then step * between 0.0 1.0 factor
    else search (step * factor) factor
  in
  let step = dynamics.geometry.stepSize in
  dynamics.geometry.stepSize := search step (if isAccepted step then 2.0 else 0.5)

-- Steps that tune the step size by stochastic approximation, and end at its mean over their second
-- half. Gives how far the log density rose from their first half to the second.
let tuneSteps = outlined (lam chain : HamiltonianChain. lam window : Window. lam steps.
  match (chain.nuts, chain.nuts.dynamics) with (nuts, dynamics) in
  let half = steps / 2 in
  let thinning = (steps + window.room - 1) / window.room in
  emptyWindow window;
  match loop (2 * half) (log dynamics.geometry.stepSize, 0.0, 0.0) (lam tuned. lam i.
    match tuned with (logStep, sum, rise) in
    stepChain chain (exp logStep);
    (if modi i thinning == 0 then addToWindow window chain.walker.current else ());
    let next = logStep + 1.5 * (nuts.acceptance - wantedAcceptance) / pow (int2float (i + 2)) 0.6 in
    let density = dynamics.current.logDensity in
    if i < half then (next, sum, rise - density) else (next, sum + next, rise + density))
  with (_, sum, rise) in
  dynamics.geometry.stepSize := exp (sum / int2float half);
  (if chain.heldSteps > 0 then retune chain.walker true else ());
  rise / int2float half)

let shortestWindow = 8
let mostRepeats = 40

-- Windows of growing length, each fitted with a new geometry. One is repeated while the chain is
-- still on its way to the posterior. `longest` is about a third of all the steps.
let fitByWindows = lam chain : HamiltonianChain. lam longest.
  match (chain.nuts, chain.nuts.dynamics) with (nuts, dynamics) in
  let window = newWindow dynamics longest in
  let noise = 3.0 + 2.0 * sqrt (int2float dynamics.size) in
  recursive let from = lam steps. lam repeats.
    nuts.mostDepth := lesser deepestTree (5 + steps / 8 + repeats / 4);
    guessStepSize nuts;
    let isRising = tuneSteps chain window steps > noise in
    fitGeometry window;
    if isRising && repeats < mostRepeats then from steps (repeats + 1)
    else if steps < longest then from (lesser longest (7 * steps / 4)) repeats
    else ()
  in from shortestWindow 0;
  nuts.mostDepth := deepestTree;
  guessStepSize nuts;
  tuneSteps chain window (greater shortestWindow (longest / 2));
  ()

let heldWarmUp = 500

let startHamiltonianChain = outlined (lam walker : Walker. lam longestWindow.
  let holds = findGoodStart walker || walker.current.length > countCoordinates walker.current in
  tuneChain walker 1.0 (if holds then heldWarmUp else 0);
  let chain = newHamiltonianChain walker in
  let dynamics = chain.nuts.dynamics in
  (if holds then chain.heldSteps := greater 1 (ceilfi walker.kernel.choices - dynamics.size) else ());
  improveStart dynamics chain.nuts.candidate;
  (if dynamics.size > 0 then fitByWindows chain longestWindow else ());
  chain)
