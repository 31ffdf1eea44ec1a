-- A walker: one Markov chain over traces, and its Metropolis-Hastings step.
include "./covariance.mc"
include "./evaluate.mc"

let onlyLiving = slli 1 62

-- The log of a level's density over the prior's.
let logWeightAt = lam level : Level. lam trace : Trace.
  let flattened = negf level.flattening * trace.leadingPrior in
  if trace.logWeight > minusInfinity then flattened + level.power * trace.logWeight
  else if trace.reach >= level.depth && trace.logPrior > minusInfinity then flattened
  else minusInfinity

-- The number of the tuner of a choice's random walk. The next is that of drawing it afresh.
let walkTunerOf = lam kernel : Kernel. lam choice : Choice.
  mostMoves + 2 * andi choice.address (kernel.slots - 1)

type Walker = Struct {
  evaluator : Evaluator, stream : Inline Stream, level : Inline Level,
  current : Trace, proposed : Trace,
  kernel : Kernel, tallies : Array Tally, scratch : Array Float,
  isConfined : Bool,   -- to the stratum of its current trace
  switches : Array Int, switchCount : Int,  -- the sites whose values are part of that
  hasProposed : Bool, hasChanged : Bool,  -- in the latest step
  hasResults : Bool,   -- whether the evaluator's latest run was of the current trace
  isExported : Bool    -- whether the current trace's results were
}

let newWalker = lam target : Target.
  let walker : Walker = newStruct target.team "Walker" in
  walker.evaluator := newEvaluator target;
  walker.current := newTrace walker.evaluator;
  walker.proposed := newTrace walker.evaluator;
  walker.scratch := newArray target.team "Float" widestFit;
  walker.level.power := 1.0;
  walker.level.depth := onlyLiving;
  walker.current.length := 0;
  walker

let useKernel = lam walker : Walker. lam kernel : Kernel.
  walker.kernel := kernel;
  walker.tallies := newArray walker.evaluator.target.team "Tally" (tunersFor kernel.slots)

let startFrom = lam walker : Walker. lam trace.
  copyTrace walker.current trace;
  walker.hasResults := false;
  walker.isExported := false

-- A copy of the first `kept` choices of the current trace, for a move to edit.
let proposeFirst = lam walker : Walker. lam kept.
  let proposed = walker.proposed in
  copyFirstChoices proposed walker.current kept;
  proposed.length := kept;
  proposed.key := newKey walker.stream;
  proposed

let propose = lam walker : Walker. proposeFirst walker walker.current.length

let markForRedraw = lam trace : Trace. lam choice : Choice. choice.drawnUnder := trace.key

let adopt = lam walker : Walker.
  let proposed = walker.proposed in
  walker.hasChanged := proposed.digest != walker.current.digest;
  walker.proposed := walker.current;
  walker.current := proposed;
  walker.hasResults := true;
  walker.isExported := false

-- A filter is run only with this log chance once the log prior has fallen by `fall`.
let steepestFall = 30.0
let logChanceOfFilter = lam fall. if fall > steepestFall then steepestFall - fall else 0.0

-- Evaluates the proposed trace, and gives the log of the target's ratio to the current one. Choices
-- drawn afresh, or dropped, cancel against their proposal and are left out.
let logTargetRatio = outlined (lam walker : Walker.
  match walker with {evaluator = evaluator, current = current, proposed = proposed} in
  let isGuarded = hasFilter evaluator.target in
  (if isGuarded
   then evaluator.leastPrior := current.logPrior - steepestFall + log (uniform walker.stream) else ());
  let reused = evaluate evaluator proposed in
  let fall = current.logPrior - proposed.logPrior in
  walker.hasProposed := true;
  walker.hasResults := false;
  if !isGuarded then logWeightAt walker.level proposed - logWeightAt walker.level current + reused
  else if proposed.logPrior < evaluator.leastPrior then minusInfinity
  else logWeightAt walker.level proposed - logWeightAt walker.level current + reused
    + logChanceOfFilter (negf fall) - logChanceOfFilter fall)

-- A hash of how many choices a trace makes at each site, and of its values at the switches.
let stratumOf = outlined (lam walker : Walker. lam trace : Trace.
  loop trace.length 0 (lam sum. lam i.
    let choice = choiceAt trace i in
    let isSwitch = loop walker.switchCount false (lam found. lam j. found || at walker.switches j == choice.site) in
    sum + subkey (if isSwitch then choice.word else 0) choice.site))

-- Accepts or rejects the proposed trace. Once that has been run, `logProposalRatio ()` gives
-- log q(current | proposed) - log q(proposed | current).
let metropolisHastings = lam walker : Walker. lam logProposalRatio.
  let logRatio = logTargetRatio walker in
  let accepted = logRatio > minusInfinity && uniform walker.stream < exp (logRatio + logProposalRatio ()) &&
    (!walker.isConfined || stratumOf walker walker.proposed == stratumOf walker walker.current) in
  (if accepted then adopt walker else ());
  accepted

-- Makes sure that the evaluator holds the current trace's results, by running it again if need be.
let recoverResults = lam walker : Walker.
  if walker.hasResults then () else
  walker.evaluator.leastPrior := minusInfinity;
  copyTrace walker.proposed walker.current;
  -- A kernel's step took numbers from the run's stream, so the same key would draw other choices.
  (if hasDrifting walker.current then walker.proposed.key := newKey walker.stream else ());
  evaluate walker.evaluator walker.proposed;
  walker.hasResults := true

-- Records the current state as an order's sample of this number, having recorded the one before
-- unless it has since been started afresh.
let recordSample = outlined (lam walker : Walker. lam sampling : Sampling. lam index. lam cursor : Cursor.
  let team = walker.evaluator.target.team in
  (if sampling.traces != 0 then exportTrace sampling index walker.current else ());
  if sampling.samples == 0 then ()
  else if walker.isExported then repeatResults team sampling index
  else
    recoverResults walker;
    exportResults walker.evaluator (samplesAt team sampling index) sampling.kept cursor;
    walker.isExported := true)
