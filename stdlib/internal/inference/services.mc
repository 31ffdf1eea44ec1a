-- What `infer` asks of the driver. `infer.mc` is the other side.
include "./handles.mc"
include "./warm_up.mc"

let loanOf : Run -> Loan = lam run. structAt "Loan" run.loan
let startOf : Run -> Start = lam run. structAt "Start" run.start
let walkerOf : Run -> Walker = lam run. structAt "Walker" run.walker
let callersNursery = lam run. cursorIn (loanOf run).borrower "top"

let openRun = lam model. lam state. lam sites. lam key.
  -- A dead particle would stop at its next poll, and never give the team back.
  stopIfDead ();
  let loan = borrowTeam () in
  let team = loan.team in
  eachMember team (lam member.
    member.globals := (own ()).globals;
    -- What the model captures lies in its callers' memory, so no address is sure to last.
    member.runLow := 0;
    member.runHigh := slli 1 62);
  let start : Start = newStruct team "Start" in
  let run : Run = newStruct team "Run" in
  start.model := structAt "Model" model;
  run.stateBytes := bytesOf start.model.state;
  start.state := reserve team run.stateBytes;
  copyBytes start.state state run.stateBytes;
  run.loan := address loan; run.start := address start; run.sites := sites; run.key := key;
  address run

let filterRun = lam run : Run.
  let population = temporaryPopulation (loanOf run).team (startOf run).model run.particles in
  run.logZ := logZOf (runFilter population (startOf run) run.key run.threshold run.isAlive);
  exportLiving population (callersNursery run);
  run.states := population.states;
  run.logWeights := population.weights.logs;
  1

let handOverState = lam run : Run.
  let walker = walkerOf run in
  recoverResults walker;
  exportResults walker.evaluator run.states 1 (callersNursery run);
  run.logWeight := walker.current.logWeight;
  run.priorWeight := walker.current.shownPrior;
  1

-- Short, as there may be one such chain in every particle.
let briefWarmUp = 1000

let startRun = lam run : Run.
  let team = (loanOf run).team in
  startStream run.key;
  let walker = newWalker (wholeTarget team (startOf run) run.sites (callersNursery run)) in
  run.walker := address walker;
  run.states := reserve team run.stateBytes;
  walker.stream.position := run.key;
  walker.level.power := run.temperature;
  (if run.style == followsGradient then
     let plan : WarmUp = newStruct team "WarmUp" in
     plan.longestWindow := abi "nuts.window"; plan.descents := abi "nuts.descents"; plan.mayHold := true;
     run.chain := address (startHamiltonianChain walker plan)
   else startChain walker run.driftScale (if run.style == redrawsSome then briefWarmUp else 0));
  handOverState run

let stepRun = lam run : Run.
  let walker = walkerOf run in
  walker.level.power := run.temperature;
  let accepted =
    if run.style == redrawsSome then step walker
    else if run.style == redrawsRest then redrawRest walker
    else if run.style == followsGradient then
      let chain : HamiltonianChain = structAt "HamiltonianChain" run.chain in
      let before = walker.current.digest in
      stepChain chain chain.nuts.dynamics.geometry.stepSize;
      walker.current.digest != before || walker.current.length == 0
    else redrawAll walker (tunerAt walker.kernel 0) in
  if accepted then handOverState run else 0

-- Gives 1 if the run has new states to read.
let useRun = lam handle. lam task.
  let run = runAt handle in
  let loan = loanOf run in
  let outcome =
    if task == toFilter then lead loan "Run" filterRun run
    else if task == toStartChain then lead loan "Run" startRun run
    else lead loan "Run" stepRun run in
  let foundNoLife = (leaderOf loan).fault == abi "fault.retries" && (leaderOf loan).faultB == 0 in
  if outcome >= 0 then outcome else if foundNoLife then 0 else passOnFault loan; 0

let closeRun = lam handle. returnTeam (loanOf (runAt handle)); 0

let offerInference = lam team : Team.
  eachMember team (lam member.
    member.openRun := addressOf openRun;
    member.useRun := addressOf useRun;
    member.closeRun := addressOf closeRun;
    member.defaultRuns := team.request.defaultRuns)
