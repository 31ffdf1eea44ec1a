-- `evaluate`: the one way in which a sampler runs a model. Each thread has its own evaluator.
--
-- Either the trace holds every draw that bears on the weight, or it holds the parameters and the
-- weight is a filter's estimate of their likelihood.
include "../driver/teams.mc"
include "./filter.mc"
include "./sample_store.mc"

type Target = Struct {
  team : Team, sites : Int,
  particles : Int, threshold : Float,  -- of the filter inside; 0 particles if there is none
  start : Start, runner : Runner,      -- without a filter: the state before the first draw
  opening : Inline Start               -- and that at which the model begins, for gradient runs
}

let hasFilter = lam target : Target. target.particles > 0

-- Runs the model to its one checkpoint, which precedes its draws. What that leaves moves to
-- `cursor`, and must stay there for as long as the target is in use.
let wholeTarget = lam team : Team. lam start : Start. lam sites. lam cursor.
  let thread = own () in
  let target : Target = newStruct team "Target" in
  let descriptor = start.model.state in
  let state = reserve team (bytesOf descriptor) in
  target.team := team; target.sites := sites; target.start := start;
  copyBytes (address target.opening) (address start) (sizeOf "Start");
  target.runner := newRunner team start.model 1;
  advance target.runner start.state target.runner.inPlace state
    (arrayAt "Float" (fieldAddress start "logWeight")) 1;
  (if start.logWeight == minusInfinity then raise (abi "fault.retries") thread.diedAt 1 0 0 else ());
  start.state := state;
  copyReached moving thread.oldLow thread.oldHigh cursor state descriptor 1;
  thread.nursery := thread.top;
  target

-- What included files draw is the same for every run of the model.
let sharedKey = lam team : Team. subkey (subkey team.request.seed 0) 0

let targetFor = outlined (lam team : Team. lam sampling : Sampling.
  if sampling.particles == 0
  then wholeTarget team (setUp team (sharedKey team)) team.request.sites (nurseryCursor ())
  else
    let target : Target = newStruct team "Target" in
    target.team := team; target.sites := team.request.sites;
    target.particles := sampling.particles; target.threshold := sampling.threshold;
    target)

type Evaluator = Struct {
  target : Target, tracer : Inline Tracer,
  leastPrior : Float,  -- no filter is run below this, as a simulation there might never end
  mostStatements : Int,  -- if it is not 0, a run that takes more, or that faults, has weight zero
  evaluations : Int, statements : Int, diedAt : Int,
  -- What the latest run left, until the next: its last state, or its filter.
  state : Int, loan : Loan, population : Population
}

-- Room for the longest trace. It is only address space until it is used.
let newTrace = lam evaluator : Evaluator.
  traceAt (reserveLarge evaluator.target.team (bytesForChoices evaluator.tracer.room))

let newEvaluator = outlined (lam target : Target.
  let team = target.team in
  let evaluator : Evaluator = newStruct team "Evaluator" in
  let tracer = evaluator.tracer in
  evaluator.target := target;
  evaluator.leastPrior := minusInfinity;
  (if hasFilter target then () else evaluator.state := reserve team (bytesOf target.start.model.state));
  tracer.room := team.region / (12 * team.size * sizeOf "Choice");
  tracer.aside := newLargeArray team "Choice" tracer.room;
  tracer.links := newLargeArray team "Int" tracer.room;
  tracer.sites := newArray team "Site" target.sites;
  tracer.siteCount := target.sites;
  tracer.driftAt := -1;
  evaluator)

-- Adds the run's log-weight to the Float at `logWeight`. A limit on its statements forgives faults.
let runFrom = lam evaluator : Evaluator. lam start : Start. lam logWeight. lam mostStatements.
  let thread = own () in
  let target = evaluator.target in
  thread.oldTop := oldRegion target.team thread.thread;
  thread.statements := 0;
  thread.mostStatements := mostStatements;
  thread.isFarFetched := mostStatements > 0;
  advance target.runner start.state target.runner.inPlace evaluator.state (arrayAt "Float" logWeight) 1;
  thread.isFarFetched := false; thread.mostStatements := 0;
  evaluator.statements := evaluator.statements + thread.statements

let runWhole = lam evaluator : Evaluator. lam trace : Trace.
  let thread = own () in
  thread.tracer := address evaluator.tracer;
  trace.logWeight := evaluator.target.start.logWeight;
  startStream trace.key;
  runFrom evaluator evaluator.target.start (fieldAddress trace "logWeight") evaluator.mostStatements;
  thread.tracer := 0;
  evaluator.diedAt := greater evaluator.diedAt thread.diedAt

-- Runs as the leader of a borrowed team. The parameters are drawn while the model is set up.
let filterParameters = lam evaluator : Evaluator.
  let target = evaluator.target in
  let team = evaluator.loan.team in
  let trace = evaluator.tracer.trace in
  (own ()).tracer := address evaluator.tracer;
  let start = setUp team (sharedKey target.team) in
  (own ()).tracer := 0;
  eachMember team (lam member. member.isFarFetched := (own ()).isFarFetched);
  (if start.logWeight == minusInfinity || trace.logPrior < evaluator.leastPrior then () else
   let population = temporaryPopulation team start.model target.particles in
   evaluator.population := population;
   trace.logWeight := logZOf (runFilter population start (subkey trace.key 1) target.threshold false);
   trace.reach := trace.reach + population.checkpoints;
   (own ()).diedAt := population.diedAt);
  0

-- Gives back the latest filter's memory. It is due before a thread leaves its part of a job.
let dropResults = lam evaluator : Evaluator.
  if isNull evaluator.loan then () else
  returnTeam evaluator.loan;
  evaluator.loan := structAt "Loan" 0

let runWithFilter = outlined (lam evaluator : Evaluator. lam trace : Trace.
  dropResults evaluator;
  let loan = borrowTeam () in
  let leader = leaderOf loan in
  evaluator.loan := loan;
  trace.logWeight := minusInfinity;
  let failed = lead loan "Evaluator" filterParameters evaluator < 0 in
  disband loan.team;
  evaluator.diedAt := greater evaluator.diedAt leader.diedAt;
  -- Parameters that are impossible, or too unlikely to be tried, have no errors.
  let isUnwanted = leader.fault < abi "fault.memory" && trace.logPrior < evaluator.leastPrior in
  if !failed || (leader.tracer != 0 && (isForgiven leader || isUnwanted)) then ()
  else evaluator.loan := structAt "Loan" 0; passOnFault loan)

-- Runs the model on the trace, and sets its choices, log prior and log-weight. The tracer's
-- `matching`, `driftAt` and `skipsWeights` hold for this one run. Gives the log of the ratio, now to
-- before, of the densities of the choices that were reused.
let evaluate = outlined (lam evaluator : Evaluator. lam trace : Trace.
  let tracer = evaluator.tracer in
  stopIfAsked evaluator.target.team;
  tracer.trace := trace;
  tracer.offered := trace.length;
  tracer.inStepUntil := (if tracer.matching == byPosition then 0 else trace.length);
  tracer.hasDiverged := false;
  tracer.made := 0; tracer.stretch := 0; tracer.logRatio := 0.0;
  trace.logPrior := 0.0; trace.leadingPrior := 0.0; trace.shownPrior := 0.0;
  trace.reach := 0; trace.digest := 0;
  (if hasFilter evaluator.target then runWithFilter evaluator trace else runWhole evaluator trace);
  trace.length := tracer.made;
  tracer.matching := byStretch; tracer.driftAt := -1; tracer.skipsWeights := false;
  evaluator.evaluations := evaluator.evaluations + 1;
  tracer.logRatio)

-- Writes `kept` results of the latest run, which must have lived. Only a filter has more than one.
let exportResults = outlined (lam evaluator : Evaluator. lam samples. lam kept. lam cursor : Cursor.
  let target = evaluator.target in
  if hasFilter target then
    let population = evaluator.population in
    keepSamples population (subkey evaluator.tracer.trace.key 2) samples kept;
    exportStates population.team population.runner.model samples kept cursor
  else
    copyBytes samples evaluator.state (bytesOf target.start.model.state);
    exportStates target.team target.start.model samples 1 cursor)

let reportWork = lam sampling : Sampling. lam evaluator : Evaluator.
  sampling.evaluations := sampling.evaluations + evaluator.evaluations;
  sampling.statements := sampling.statements + evaluator.statements;
  sampling.diedAt := greater sampling.diedAt evaluator.diedAt
