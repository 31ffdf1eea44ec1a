-- Tempered SMC: a population of chains goes from the prior to the posterior through levels.
--
-- At each stage every chain takes some steps at the present level. All the states that it visits
-- are weighted towards the next level, and it hands on their mean weight and one of them (the
-- waste-free SMC of Dau and Chopin, 2022, in the memory of one state). Then the chains are resampled.
--
-- A run that follows a schedule adapts nothing, so its Z is unbiased. `pilot.mc` makes schedules.
include "./tempered_dynamics.mc"
include "./trace_store.mc"
include "./tuning.mc"

type TemperingThread = Struct {walker : Walker, chosen : Trace, accepted : Int, dynamics : Dynamics, trial : Point}

type Tempering = Struct {
  team : Team, order : TemperingOrder, threads : Array TemperingThread, exports : Array Cursor,
  level : Inline Level, stage : Stage, key : Int,
  members : Array Member, offspring : Array Member, weights : Weights, ancestors : Array Int,
  store : TraceStore
}

-- This thread's walker, with the stream of one chain.
let walkerFor = lam run : Tempering. lam chain.
  let walker = (at run.threads (own ()).thread).walker in
  walker.stream.position := subkey run.key chain;
  walker.level.power := run.level.power;
  walker.level.depth := run.level.depth;
  walker.level.flattening := run.level.flattening;
  -- The first runs may have work to do once for all.
  (if run.order.stages > 0 then walker.evaluator.mostStatements := run.order.mostStatements else ());
  walker

let addDynamics = lam run : Tempering. lam coordinates.
  if coordinates == 0 then () else
  times run.team.size (lam thread.
    let part = at run.threads thread in
    part.dynamics := newDynamics part.walker coordinates;
    part.trial := newPoint run.team coordinates)

let isHamiltonian = lam run : Tempering.
  run.stage.coordinates > 0 && run.level.power > 1e-200 && run.level.flattening == 0.0

-- This thread's walker, at the trace of one chain.
let resumed = outlined (lam run : Tempering. lam chain.
  let walker = walkerFor run chain in
  startFrom walker (at run.members chain).trace;
  (if isHamiltonian run then enterStage (at run.threads (own ()).thread).dynamics run.stage else ());
  walker)

let stepAtStage = lam run : Tempering.
  let part = at run.threads (own ()).thread in
  if isHamiltonian run then stepByGradient part.dynamics part.trial else step part.walker

let startChainOf = lam run : Tempering. lam chain.
  let walker = walkerFor run chain in
  let order = run.order in
  (if order.starts == 0 then walker.current.length := 0
   else startFrom walker (traceInTable order.sampling order.starts chain));
  evaluate walker.evaluator (propose walker);
  dropResults walker.evaluator;
  (at run.members chain).trace := stored run.store walker.proposed

let moveChain = lam run : Tempering. lam chain.
  let walker = resumed run chain in
  let chosen = (at run.threads (own ()).thread).chosen in
  let stage = run.stage in
  chosen.length := 0;
  -- The weights so far sum to `sum` times the exponential of `top`.
  match loop stage.steps (minusInfinity, 0.0, minusInfinity) (lam seen. lam.
    match seen with (top, sum, jump) in
    stepAtStage run;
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
  (at run.offspring chain).trace := stored run.store chosen;
  (at run.offspring chain).jump := jump

let stepsPerSample = lam run : Tempering. lesser run.stage.steps run.order.mostSteps

let sampleChain = lam run : Tempering. lam chain.
  let walker = resumed run chain in
  let order = run.order in
  times order.samplesPerChain (lam i.
    let part = at run.threads (own ()).thread in
    times (stepsPerSample run) (lam. if stepAtStage run then part.accepted := part.accepted + 1 else ());
    recordSample walker order.sampling (chain * order.samplesPerChain + i) (at run.exports (own ()).thread));
  dropResults walker.evaluator

let eachWalker = lam run : Tempering. lam action : Walker -> ().
  times run.team.size (lam thread. action (at run.threads thread).walker)

let forAllChains = lam run : Tempering. lam job.
  run.key := subkey run.key -1;
  dropAdded run.store;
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
  turnStore run.store;
  run.level.power := run.stage.next.power;
  run.level.depth := run.stage.next.depth

let useStage = lam run : Tempering. lam stage.
  run.stage := stage;
  run.order.lastStage := stage;
  run.order.stages := run.order.stages + 1;
  eachWalker run (lam walker. walker.kernel := kernelOf stage)

let followSchedule = lam run : Tempering.
  let first = run.order.schedule in
  eachWalker run (lam walker. useKernel walker (kernelOf first));
  addDynamics run first.coordinates;
  recursive let from = lam stage : Stage.
    useStage run stage;
    if stage.isLast then () else
    resampleChains run (moveAndReweight run);
    if run.order.logZ == minusInfinity then ()
    else from (stageAfter stage)
  in from first
