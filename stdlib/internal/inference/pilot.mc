-- A pilot: a tempered run that chooses each level and kernel from its own population, and saves
-- them as a schedule.
include "./tempering.mc"

let mostStages = 3000

let fitToMembers = lam run : Tempering. lam survey. lam distinct.
  let walker = (at run.threads 0).walker in
  let trace = lam i. (at run.members i).trace in
  let length = lam i. (trace i).length in
  let shortest = loop run.order.chains 0 (lam best. lam i. if length i < length best then i else best) in
  let areAlike = loop run.order.chains true (lam alike. lam i. alike && length i == length shortest) in
  restartSurvey survey (if areAlike then realKind else alignedKind) (trace shortest);
  times run.order.chains (lam i. survey.moments.size := countFitted survey.moments (trace i));
  times run.order.chains (lam i. addToSurvey survey walker (trace i));
  refit walker.kernel survey distinct

let retuneAll = lam run : Tempering.
  let first = (at run.threads 0).walker in
  times (run.team.size - 1) (lam i. poolTallies first (at run.threads (i + 1)).walker);
  retune first false;
  if isHamiltonian run then retuneStepSize run.stage else ()

let mixChain = lam run : Tempering. lam chain.
  let walker = resumed run chain in
  times run.stage.steps (lam. stepAtStage run; ());
  dropResults walker.evaluator;
  (at run.members chain).trace := stored run.store walker.current

-- The correlation of the members' log-weights with those that they had before, among the living.
let correlationWith = lam run : Tempering. lam before : Array Float.
  let sum = lam term. loop run.order.chains 0.0 (lam sum. lam i.
    match (at before i, (at run.members i).trace.logWeight) with (x, y) in
    if x + y > minusInfinity then sum + term x y else sum) in
  let count = sum (lam. lam. 1.0) in
  match (sum (lam x. lam. x) / count, sum (lam. lam y. y) / count) with (meanX, meanY) in
  sum (lam x. lam y. (x - meanX) * (y - meanY))
    / sqrt (sum (lam x. lam. (x - meanX) * (x - meanX)) * sum (lam. lam y. (y - meanY) * (y - meanY)))

let roundsToSpread = 10  -- from the prior to a flattened one, or back
let halfForgotten = 0.6
let mostStepsToMix = lam run : Tempering.
  if isHamiltonian run then 24.0 else between 80.0 1e18 (2.0 * (kernelOf run.stage).choices)
let renewalOf = lam run : Tempering. if isHamiltonian run then trajectoriesToRenew else stepsToRenew (kernelOf run.stage)

-- Short moves at the present level, which spread out copies and show how each move fares there.
-- They go on while the weights remember where they began. Gives how many steps renew a state.
let tuneToLevel = lam run : Tempering. lam survey. lam window : Window. lam distinct. lam before : Array Float.
  let order = run.order in
  let leastRounds =
    if order.flattening > 0.0 && (order.stages == 1 || run.level.power == 1.0) then roundsToSpread
    else if 5.0 * distinct < int2float order.chains then 4 else 1 in
  times order.chains (lam i. put before i (at run.members i).trace.logWeight);
  recursive let mix = lam rounds. lam taken.
    fitToMembers run survey distinct;
    let isSlow = rounds > 0 && order.sampling.particles == 0 && 2 * taken < order.mostSteps &&
      int2float taken < mostStepsToMix run && correlationWith run before > halfForgotten in
    if rounds >= leastRounds && !isSlow then between (renewalOf run) 1e18 (2.0 * int2float taken) else
    let wanted = greater (taken / 2) (ceilfi (0.25 * renewalOf run)) in
    (if rounds == 0 && isHamiltonian run then walkerFor run -1; fitStageGeometry window run.stage run.members order.chains else ());
    run.stage.steps := lesser (1 + order.mostSteps / 4) wanted;
    forAllChains run mixChain;
    turnStore run.store;
    retuneAll run;
    mix (rounds + 1) (taken + run.stage.steps)
  in mix 0 0

let enoughAtADepth = 24.0

-- Where few runs reach the next depth, the stage is tried again with more steps.
let moveUntilEnoughReach = lam run : Tempering.
  let order = run.order in
  recursive let attempt = lam.
    let found = moveAndReweight run in
    if run.stage.next.power > 0.0 || found.ess >= between 1.0 enoughAtADepth (int2float order.chains / 8.0) ||
      run.stage.steps >= order.mostSteps then found
    else run.stage.steps := lesser order.mostSteps (4 * run.stage.steps); attempt ()
  in attempt ()

let coordinatesToMove = lam run : Tempering.
  loop (if run.order.usesGradient then run.order.chains else 0) 0 (lam found. lam i.
    let trace = (at run.members i).trace in
    if found == 0 && trace.logWeight > minusInfinity then countCoordinates trace else found)

let makeSchedule = lam run : Tempering.
  let order = run.order in
  let team = run.team in
  let longest = loop order.chains 0 (lam longest. lam i. greater longest (at run.members i).trace.length) in
  let initial = newKernel team (slotsFor longest 512 4096) 1.0 in
  initial.variesScale := order.sampling.particles == 0;
  let survey = newSurvey team in
  let scratch = newArray team "Float" order.chains in
  eachWalker run (lam walker. useKernel walker initial);
  let coordinates = coordinatesToMove run in
  let geometryRoom = if coordinates > 0 then bytesForGeometry coordinates stageRank else 0 in
  addDynamics run coordinates;
  let dynamics = (at run.threads 0).dynamics in
  let window : Window = if coordinates > 0 then newWindow dynamics fittedMembers else structAt "Window" 0 in
  recursive let from = lam previous : Kernel. lam distinct.
    let stage = newStage team previous geometryRoom in
    stage.coordinates := coordinates;
    (if coordinates > 0 then inheritGeometry stage dynamics.geometry else ());
    let kernel = kernelOf stage in
    (if isNull order.schedule then order.schedule := stage else ());
    useStage run stage;
    order.scheduleBytes := order.stages * stage.bytes;
    -- Chains go back to the true prior without being resampled, so each keeps its mode.
    (if run.level.power == 1.0 then run.level.flattening := 0.0 else ());
    let renewal = tuneToLevel run survey window distinct scratch in
    stage.isLast := run.level.power == 1.0;
    stage.steps := lesser order.mostSteps (ceilfi (renewal * (if stage.isLast then 1.0 else order.effort)));
    if stage.isLast then () else
    chooseLevel stage.next run.level run.members order.chains scratch;
    (if order.stages >= mostStages then stage.next.power := 1.0; stage.next.depth := onlyLiving else ());
    let found = moveUntilEnoughReach run in
    resampleChains run found;
    if order.logZ == minusInfinity then () else from kernel found.ess
  in from initial (int2float order.chains)

-- Follows the order's schedule, or else makes one.
let temperingJob = lam team : Team. lam order : TemperingOrder. lam key.
  let target = targetFor team order.sampling in
  let run : Tempering = newStruct team "Tempering" in
  let chains = order.chains in
  run.level.flattening := order.flattening;
  run.team := team; run.order := order; run.key := key;
  run.exports := exportCursors team;
  run.threads := newArray team "TemperingThread" team.size;
  times team.size (lam thread.
    let part = at run.threads thread in
    part.walker := newWalker target;
    part.walker.isConfined := order.starts != 0 && isNull order.schedule;
    part.walker.switches := order.switches; part.walker.switchCount := order.switchCount;
    part.chosen := newTrace part.walker.evaluator);
  run.members := newArray team "Member" chains;
  run.offspring := newArray team "Member" chains;
  run.weights := newWeights team chains (newArray team "Float" chains);
  run.ancestors := newArray team "Int" (chains + 1);
  run.store := newTraceStore team 6;
  order.logZByJump := minusInfinity;
  order.leastEss := int2float chains;

  forAllChains run startChainOf;
  turnStore run.store;
  (if order.starts == 0 then () else
   run.level.depth := onlyLiving;
   run.level.power := (if isNull order.schedule then 0.0 else 1.0));
  (if isNull order.schedule then makeSchedule run else followSchedule run);
  (if order.logZ > minusInfinity then forAllChains run sampleChain else ());
  order.steps := chains * order.samplesPerChain * stepsPerSample run;
  times team.size (lam thread. order.accepted := order.accepted + (at run.threads thread).accepted);
  times team.size (lam thread. let part = at run.threads thread in if isNull part.dynamics then () else countGradients part.dynamics);
  eachWalker run (lam walker. reportWork order.sampling walker.evaluator)
