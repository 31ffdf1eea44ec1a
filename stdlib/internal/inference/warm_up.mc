-- The warm-up of NUTS: a start, then a geometry fitted over windows, then the step size.
include "./hamiltonian_chain.mc"
include "./whitening.mc"

let startingDraws = 8

-- The best of a few runs from the prior.
let findGoodStart = outlined (lam walker : Walker.
  findStart walker;
  times startingDraws (lam.
    let proposed = proposeFirst walker 0 in
    if lives walker && proposed.logWeight > walker.current.logWeight then adopt walker else ()))

let useFirstGeometry = lam dynamics : Dynamics.
  forgetGeometry dynamics.geometry;
  usePseudoObservations dynamics.differentiator dynamics.geometry;
  relocate dynamics

let scaleBySlopes = lam dynamics : Dynamics.
  let gradient = dynamics.current.gradient in
  fill dynamics.size (scalesOf dynamics.geometry) (lam i. 1.0 / sqrt (between 1.0 1e100 (absf (at gradient i))));
  relocate dynamics

-- A draw from a vague prior is far worse than a start near zero.
let improveStart = outlined (lam dynamics : Dynamics. lam trial : Point.
  match (dynamics.size, dynamics.walker.stream, dynamics.current) with (size, stream, current) in
  useFirstGeometry dynamics;
  times 2 (lam round.
    let reach = if round == 0 then 2.0 else 0.3 in
    fill size trial.whitened (lam i.
      let x = at current.whitened i in if absf x > reach then reach * (2.0 * uniform stream - 1.0) else x);
    differentiateAt dynamics trial;
    if trial.logDensity > current.logDensity + 10.0 * int2float size
    then copyPoint size current trial; keepValues dynamics current; followPoint dynamics else ());
  scaleBySlopes dynamics)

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

-- A divergence counts as this much acceptance, so that a chain which has them takes shorter steps.
let divergentAcceptance = -2.0

let misfitOf = lam size. lam point : Point.
  loop size 0.0 (lam sum. lam i. let gap = at point.whitened i + at point.gradient i in addAnyOrder sum (gap * gap))

-- Steps that tune the step size by stochastic approximation, and end at its mean over their second
-- half. Gives how far the log density rose from their first half to the second, and the mean square
-- by which a slope differed from that of a standard Gaussian.
let tuneSteps = outlined (lam chain : HamiltonianChain. lam window : Window. lam steps. lam isLast.
  match (chain.nuts, chain.nuts.dynamics) with (nuts, dynamics) in
  let half = steps / 2 in
  let thinning = (steps + window.room - 1) / window.room in
  emptyWindow window;
  chain.divergences := 0;
  guessStepSize nuts;
  match loop (2 * half) (log dynamics.geometry.stepSize, 0.0, 0.0, 0.0) (lam tuned. lam i.
    match tuned with (logStep, sum, rise, misfit) in
    stepChain chain (exp logStep);
    (if modi i thinning == 0 then addToWindow window chain.walker.current else ());
    (if nuts.divergence != 0 then chain.divergences := chain.divergences + 1 else ());
    let acceptance = if isLast && nuts.divergence != 0 then divergentAcceptance else nuts.acceptance in
    let next = logStep + 1.5 * (acceptance - wantedAcceptance) / pow (int2float (i + 2)) 0.7 in
    let density = dynamics.current.logDensity in
    let misfit = misfit + misfitOf dynamics.size dynamics.current in
    if i < half then (next, sum, rise - density, misfit) else (next, sum + next, rise + density, misfit))
  with (_, sum, rise, misfit) in
  followPoint dynamics;
  dynamics.geometry.stepSize := exp (sum / int2float half);
  (if chain.heldSteps > 0 then retune chain.walker true else ());
  {rise = rise / int2float half, misfit = misfit / int2float (2 * half)})

let shortestWindow = 8
let mostRepeats = 40
let slightMisfit = 0.8

-- Of the log density, between states of one mode.
let noiseOf = lam dynamics : Dynamics. 3.0 + 2.0 * sqrt (int2float dynamics.size)

-- Windows of growing length, each fitted with a new geometry. One is repeated while the chain is
-- still on its way to the posterior. They end early if that is nearly Gaussian. Gives the last length.
let fitByWindows = outlined (lam chain : HamiltonianChain. lam window : Window. lam shortest. lam longest.
  match (chain.nuts, chain.nuts.dynamics) with (nuts, dynamics) in
  recursive let from = lam steps. lam repeats.
    nuts.mostDepth := lesser deepestTree (5 + steps / 8 + repeats / 4);
    let found = tuneSteps chain window steps false in
    let isRising = found.rise > noiseOf dynamics in
    let isStuck = (traceAt (at window.traces 0)).digest == chain.walker.current.digest in
    (if isStuck then useFirstGeometry dynamics; scaleBySlopes dynamics else fitGeometry window mostRank);
    if (isRising || isStuck) && repeats < mostRepeats then from steps (repeats + 1)
    else if steps < longest && (found.misfit > slightMisfit || chain.heldSteps + chain.redraws > 0)
    then from (lesser longest (7 * steps / 4)) repeats
    else nuts.mostDepth := deepestTree; steps
  in from shortest 0)

let descentWindow = 14
let statementsForDescents = 3000000000

let settleIn = lam chain : HamiltonianChain. lam window.
  useFirstGeometry chain.nuts.dynamics;
  scaleBySlopes chain.nuts.dynamics;
  fitByWindows chain window shortestWindow descentWindow;
  ()

-- A descent from the prior may end in a poor mode. A cheap model tries until two end as high as the
-- best, and keeps that.
let descend = outlined (lam chain : HamiltonianChain. lam window : Window. lam descents.
  match (chain.walker, chain.nuts.dynamics) with (walker, dynamics) in
  let best = newTrace walker.evaluator in
  recursive let from = lam done.
    improveStart dynamics chain.nuts.candidate;
    fitByWindows chain window shortestWindow descentWindow;
    let agrees = done > 1 && absf (walker.current.logWeight - best.logWeight) < noiseOf dynamics in
    (if done == 1 || walker.current.logWeight > best.logWeight then copyTrace best walker.current else ());
    if !agrees && done < descents && walker.evaluator.statements / done * (done + 1) < statementsForDescents
    then findGoodStart walker; from (done + 1) else ()
  in from 1;
  if best.logWeight < walker.current.logWeight + noiseOf dynamics then () else
  startFrom walker best;
  settleIn chain window)

let flattenedPower = 0.01

-- Where prior and data conflict, a descent that hardly heeds the prior ends in another mode.
let descendUnderFlatPrior = lam chain : HamiltonianChain. lam window.
  let dynamics = chain.nuts.dynamics in
  setPowers dynamics.differentiator flattenedPower 1.0;
  descend chain window 1;
  setPowers dynamics.differentiator 1.0 1.0;
  settleIn chain window

let heldWarmUp = 500

-- Of the step, after a window that diverged: the final tuning is too short to be sure to meet the cause.
let shortening = 0.7

let startHamiltonianChain = outlined (lam walker : Walker. lam plan : WarmUp.
  let holds = plan.mayHold in
  (if plan.descents > 0 then findGoodStart walker else ());
  tuneChain walker 1.0 (if holds then heldWarmUp else 0);
  let chain = newHamiltonianChain walker in
  match (chain.nuts.dynamics, plan.longestWindow) with (dynamics, longest) in
  (if holds then chain.heldSteps := greater 1 (ceilfi walker.kernel.choices - dynamics.size) else ());
  (if dynamics.size == 0 then () else
   let window = newWindow dynamics longest in
   (if plan.descents == 0 then settleIn chain window
    else if plan.isFlattened then descendUnderFlatPrior chain window
    else descend chain window plan.descents);
   chain.redraws := plan.redraws;
   let last = fitByWindows chain window (lesser longest (7 * descentWindow / 4)) longest in
   chain.redraws := 0;
   let steps = greater (lesser (2 * longest / 5) 24) (2 * last / 5) in
   let hasDiverged = chain.divergences > 1 in
   tuneSteps chain window steps true;
   (if hasDiverged then dynamics.geometry.stepSize := shortening * dynamics.geometry.stepSize else ()));
  chain)
