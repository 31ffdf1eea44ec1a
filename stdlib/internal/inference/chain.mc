-- One Markov chain with a warm-up: `mcmc-lightweight`, and with a filter inside `pmcmc-pmmh`.
include "./starting.mc"
include "./tuning.mc"

let windows = 10
let stepsPerRetuning = 50

-- The first windows are still on their way from the start, and the last tunes only the scales.
let warmUp = lam walker : Walker. lam steps.
  let kernel = walker.kernel in
  let survey = newSurvey walker.evaluator.target.team in
  let period = greater stepsPerRetuning (kernel.slots / 8) in
  restartSurvey survey alignedKind walker.current;
  -- One state has no spread to fit.
  survey.moments.size := 0;
  addToSurvey survey walker walker.current;
  refit kernel survey 1.0;
  times windows (lam window.
    (if 2 * window <= windows then restartSurvey survey alignedKind walker.current else ());
    times (steps / windows) (lam i.
      step walker;
      (if andi i 3 == 0 then addToSurvey survey walker walker.current else ());
      if modi (i + 1) period == 0 then retune walker true else ());
    retune walker true;
    if window < windows - 1 then refit kernel survey survey.traces else ())

-- A long trace gets a longer warm-up, as most steps change only one of its choices.
let tuneChain = outlined (lam walker : Walker. lam scale. lam warmUpSteps.
  let target = walker.evaluator.target in
  useKernel walker (newKernel target.team (slotsFor walker.current.length 256 16384) scale);
  setShares walker.kernel;
  let wanted = greater warmUpSteps (200 * walker.current.length) in
  if warmUpSteps == 0 || target.sites == 0 then () else warmUp walker (lesser wanted (8 * warmUpSteps)))

let startChain = lam walker. lam scale. lam warmUpSteps. findStart walker; tuneChain walker scale warmUpSteps

-- Goes on from a sample of a tempered run, with that run's last kernel. The sample's weight may be
-- from a smaller filter, so it is estimated again.
let resumeChain = lam walker : Walker. lam trace. lam stage. lam burnIn.
  useKernel walker (kernelOf stage);
  startFrom walker trace;
  recursive let revive = lam tries.
    propose walker;
    if lives walker then adopt walker
    else if tries < patientStarts then revive (tries + 1)
    else raise (abi "fault.retries") walker.evaluator.diedAt tries 0 0
  in revive 1;
  times burnIn (lam. step walker; ())

let shortestWarmUp = 2000

let chainJob = lam team : Team. lam order : ChainOrder. lam key.
  let sampling = order.sampling in
  let walker = newWalker (targetFor team sampling) in
  let cursor = at (exportCursors team) 0 in
  walker.stream.position := key;
  (if isNull order.start then startChain walker 1.0 (greater shortestWarmUp (order.steps / 8))
   else resumeChain walker order.start order.stage (order.steps / 20));
  times order.steps (lam i.
    (if step walker then order.accepted := order.accepted + 1 else ());
    team.request.progress := i;
    recordSample walker sampling i cursor);
  dropResults walker.evaluator;
  reportWork sampling walker.evaluator;
  team.request.exported := cursor.next - team.request.export
