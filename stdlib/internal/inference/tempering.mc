-- Tempered SMC: a population of chains goes from the prior to the posterior through levels.
--
-- At each stage every chain takes some steps at the present level. All the states that it visits
-- are weighted towards the next level, and it hands on their mean weight and one of them (the
-- waste-free SMC of Dau and Chopin, 2022, in the memory of one state). Then the chains are resampled.
--
-- A pilot chooses each level and kernel from its own population, and saves them as a schedule.
-- A run that follows a schedule adapts nothing, so its Z is unbiased.
include "./levels.mc"
include "./tuning.mc"

-- One entry of a schedule. Its kernel follows it. The last only samples the posterior.
type Stage = Struct {next : Inline Level, steps : Int, isLast : Bool}

let stageAt : Int -> Stage = structAt "Stage"
let kernelOf : Stage -> Kernel = lam stage. structAt "Kernel" (address stage + sizeOf "Stage")
let stageBytes = lam slots. roundUp (sizeOf "Stage" + kernelBytes slots) 64

type Crew = Struct {walker : Walker, chosen : Trace, accepted : Int}

type Tempering = Struct {
  team : Team, order : TemperingOrder, crews : Array Crew, exports : Array Cursor,
  level : Inline Level, stage : Stage, key : Int,
  members : Array Member, offspring : Array Member, weights : Weights, ancestors : Array Int,
  -- Traces are stored in two halves by turns.
  halves : Int, halfBytes : Int, half : Int, used : Atomic
}

let halfStart = lam run : Tempering. run.halves + run.half * run.halfBytes

let store = lam run : Tempering. lam trace : Trace.
  let bytes = bytesForChoices trace.length in
  let offset = atomicAdd (address run.used) bytes in
  (if offset + bytes > run.halfBytes then outOfMemory () else ());
  let copy = traceAt (halfStart run + offset) in
  copyTrace copy trace;
  copy

-- This thread's walker, with the stream of one chain.
let walkerFor = lam run : Tempering. lam chain.
  let walker = (at run.crews (own ()).thread).walker in
  walker.stream.position := subkey run.key chain;
  walker.level.power := run.level.power;
  walker.level.depth := run.level.depth;
  walker

let startChainOf = lam run : Tempering. lam chain.
  let walker = walkerFor run chain in
  let order = run.order in
  (if order.starts == 0 then walker.current.length := 0
   else startFrom walker (traceAt (order.starts + chain * bytesForChoices order.sampling.traceRoom)));
  evaluate walker.evaluator (propose walker);
  dropResults walker.evaluator;
  (at run.members chain).trace := store run walker.proposed

let moveChain = lam run : Tempering. lam chain.
  let walker = walkerFor run chain in
  let chosen = (at run.crews (own ()).thread).chosen in
  let stage = run.stage in
  startFrom walker (at run.members chain).trace;
  chosen.length := 0;
  -- The weights so far sum to `sum` times the exponential of `top`.
  match loop stage.steps (minusInfinity, 0.0, minusInfinity) (lam seen. lam.
    match seen with (top, sum, jump) in
    step walker;
    let here = logWeightAt run.level walker.current in
    let logWeight = logWeightAt stage.next walker.current - here in
    if logWeight == minusInfinity then seen else
    let newTop = if logWeight > top then logWeight else top in
    let weight = exp (logWeight - newTop) in
    let sum = (if newTop == top then sum else sum * exp (top - newTop)) + weight in
    (if uniform walker.stream * sum < weight then copyTrace chosen walker.current else ());
    (newTop, sum, between jump 1e308 (walker.current.logWeight - here)))
  with (top, sum, jump) in
  dropResults walker.evaluator;
  put run.weights.logs chain (top + log (sum / int2float stage.steps));
  (at run.offspring chain).trace := store run chosen;
  (at run.offspring chain).jump := jump

let stepsPerSample = lam run : Tempering. lesser run.stage.steps run.order.mostSteps

let sampleChain = lam run : Tempering. lam chain.
  let walker = walkerFor run chain in
  let order = run.order in
  startFrom walker (at run.members chain).trace;
  times order.samplesPerChain (lam i.
    let crew = at run.crews (own ()).thread in
    times (stepsPerSample run) (lam. if step walker then crew.accepted := crew.accepted + 1 else ());
    recordSample walker order.sampling (chain * order.samplesPerChain + i) (at run.exports (own ()).thread));
  dropResults walker.evaluator

let eachWalker = lam run : Tempering. lam action : Walker -> ().
  times run.team.size (lam thread. action (at run.crews thread).walker)

let forAllChains = lam run : Tempering. lam job.
  run.key := subkey run.key -1;
  run.used.value := 0;
  noteProgress run.team;
  share run.team "Tempering" job run run.order.chains 0

-- Moves every chain, and gives the log of their mean weight, and their ESS.
let moveAndReweight = outlined (lam run : Tempering.
  forAllChains run moveChain;
  summariseAll run.weights)

let resampleChains = lam run : Tempering. lam found : {logMean : Float, ess : Float}.
  let order = run.order in
  let logStates = log (int2float (order.chains * run.stage.steps)) in
  times order.chains (lam i.
    order.logZByJump := between order.logZByJump 1e308 (order.logZ + (at run.offspring i).jump - logStates));
  order.logZ := order.logZ + found.logMean;
  order.leastEss := between 0.0 order.leastEss found.ess;
  if order.logZ == minusInfinity then () else
  chooseAllAncestors run.weights (subkey run.key -2) run.ancestors;
  times order.chains (lam i. (at run.members i).trace := (at run.offspring (at run.ancestors i)).trace);
  run.half := 1 - run.half;
  run.level.power := run.stage.next.power;
  run.level.depth := run.stage.next.depth

let useStage = lam run : Tempering. lam stage.
  run.stage := stage;
  run.order.lastStage := address stage;
  run.order.stages := run.order.stages + 1;
  eachWalker run (lam walker. walker.kernel := kernelOf stage)

let followSchedule = lam run : Tempering.
  let first = stageAt run.order.schedule in
  eachWalker run (lam walker. useKernel walker (kernelOf first));
  recursive let from = lam stage : Stage.
    useStage run stage;
    if stage.isLast then () else
    resampleChains run (moveAndReweight run);
    if run.order.logZ == minusInfinity then ()
    else from (stageAt (address stage + stageBytes (kernelOf first).slots))
  in from first

-- The pilot.

let mostStages = 3000

let fitToMembers = lam run : Tempering. lam survey. lam distinct.
  let walker = (at run.crews 0).walker in
  let trace = lam i. (at run.members i).trace in
  let length = lam i. (trace i).length in
  let shortest = loop run.order.chains 0 (lam best. lam i. if length i < length best then i else best) in
  let areAlike = loop run.order.chains true (lam alike. lam i. alike && length i == length shortest) in
  restartSurvey survey (if areAlike then realKind else alignedKind) (trace shortest);
  times run.order.chains (lam i. survey.moments.size := countFitted survey.moments (trace i));
  times run.order.chains (lam i. addToSurvey survey walker (trace i));
  refit walker.kernel survey distinct

let retuneAll = lam run : Tempering.
  let first = (at run.crews 0).walker in
  times (run.team.size - 1) (lam i. poolTallies first (at run.crews (i + 1)).walker);
  retune first false

let mixChain = lam run : Tempering. lam chain.
  let walker = walkerFor run chain in
  startFrom walker (at run.members chain).trace;
  times run.stage.steps (lam. step walker; ());
  dropResults walker.evaluator;
  (at run.members chain).trace := store run walker.current

-- The correlation of the members' log-weights with those that they had before, among the living.
let correlationWith = lam run : Tempering. lam before : Array Float.
  let sum = lam term. loop run.order.chains 0.0 (lam sum. lam i.
    match (at before i, (at run.members i).trace.logWeight) with (x, y) in
    if x + y > minusInfinity then sum + term x y else sum) in
  let count = sum (lam. lam. 1.0) in
  match (sum (lam x. lam. x) / count, sum (lam. lam y. y) / count) with (meanX, meanY) in
  sum (lam x. lam y. (x - meanX) * (y - meanY))
    / sqrt (sum (lam x. lam. (x - meanX) * (x - meanX)) * sum (lam. lam y. (y - meanY) * (y - meanY)))

let halfForgotten = 0.6
let mostStepsToMix = lam kernel : Kernel. between 80.0 1e18 (2.0 * kernel.choices)

-- Short moves at the present level, which spread out copies and show how each move fares there.
-- They go on while the weights remember where they began. Gives how many steps renew a state.
let tuneToLevel = lam run : Tempering. lam survey. lam distinct. lam before : Array Float.
  let kernel = kernelOf run.stage in
  let order = run.order in
  let leastRounds = if 5.0 * distinct < int2float order.chains then 4 else 1 in
  times order.chains (lam i. put before i (at run.members i).trace.logWeight);
  recursive let mix = lam rounds. lam taken.
    fitToMembers run survey distinct;
    let isSlow = rounds > 0 && order.sampling.particles == 0 && 2 * taken < order.mostSteps &&
      int2float taken < mostStepsToMix kernel && correlationWith run before > halfForgotten in
    if rounds >= leastRounds && !isSlow then between (stepsToRenew kernel) 1e18 (2.0 * int2float taken) else
    let wanted = greater (taken / 2) (ceilfi (0.25 * stepsToRenew kernel)) in
    run.stage.steps := lesser (1 + order.mostSteps / 4) wanted;
    forAllChains run mixChain;
    run.half := 1 - run.half;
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

let makeSchedule = lam run : Tempering.
  let order = run.order in
  let team = run.team in
  let longest = loop order.chains 0 (lam longest. lam i. greater longest (at run.members i).trace.length) in
  let initial = newKernel team (slotsFor longest 512 4096) 1.0 in
  let bytes = stageBytes initial.slots in
  initial.variesScale := order.sampling.particles == 0;
  let survey = newSurvey team in
  let scratch = newArray team "Float" order.chains in
  eachWalker run (lam walker. useKernel walker initial);
  order.schedule := team.request.arrays;
  recursive let from = lam previous : Kernel. lam distinct.
    let stage = stageAt (reserveLarge team bytes) in
    let kernel = kernelOf stage in
    copyBytes (address kernel) (address previous) (kernelBytes previous.slots);
    useStage run stage;
    order.scheduleBytes := order.stages * bytes;
    let renewal = tuneToLevel run survey distinct scratch in
    stage.isLast := run.level.power == 1.0;
    stage.steps := lesser order.mostSteps (ceilfi (renewal * (if stage.isLast then 1.0 else order.effort)));
    if stage.isLast then () else
    chooseLevel stage.next run.level run.members order.chains scratch;
    (if order.stages >= mostStages then stage.next.power := 1.0; stage.next.depth := onlyLiving else ());
    let found = moveUntilEnoughReach run in
    resampleChains run found;
    if order.logZ == minusInfinity then () else from kernel found.ess
  in from initial (int2float order.chains)

let temperingJob = lam team : Team. lam order : TemperingOrder. lam key.
  let target = targetFor team order.sampling in
  let run : Tempering = newStruct team "Tempering" in
  let chains = order.chains in
  run.team := team; run.order := order; run.key := key;
  run.exports := exportCursors team;
  run.crews := newArray team "Crew" team.size;
  times team.size (lam thread.
    let crew = at run.crews thread in
    crew.walker := newWalker target;
    crew.chosen := newTrace crew.walker.evaluator);
  run.members := newArray team "Member" chains;
  run.offspring := newArray team "Member" chains;
  run.weights := newWeights team chains (newArray team "Float" chains);
  run.ancestors := newArray team "Int" (chains + 1);
  run.halfBytes := roundUp (team.region / 5) 64;
  run.halves := reserveLarge team (2 * run.halfBytes);
  run.used := newStruct team "Atomic";
  order.logZByJump := minusInfinity;
  order.leastEss := int2float chains;

  forAllChains run startChainOf;
  run.half := 1;
  (if order.starts == 0 then () else run.level.power := 1.0; run.level.depth := onlyLiving);
  (if order.schedule == 0 then makeSchedule run else followSchedule run);
  (if order.logZ > minusInfinity then forAllChains run sampleChain else ());
  order.steps := chains * order.samplesPerChain * stepsPerSample run;
  times team.size (lam thread. order.accepted := order.accepted + (at run.crews thread).accepted);
  eachWalker run (lam walker. reportWork order.sampling walker.evaluator)
