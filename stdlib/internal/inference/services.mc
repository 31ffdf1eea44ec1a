-- What `infer` asks of the driver. `internal/methods/infer.mc` is the other side.
include "./teams.mc"

let openRun = lam model. lam state. lam sites. lam key.
  -- A dead particle would stop at its next poll, and never give the team back.
  (if own "stackLimit" == abi "limit.dead" then raise (abi "fault.stack") 0 0 0 0 else ());
  let run = borrowTeam () in
  let team = peek run runTeam in
  let bytes = bytesOf (peek model (abi "model.state")) in
  eachMember team (lam member.
    inherit member "globals";
    -- What the model captures lies in its callers' memory, so no address is sure to last.
    setField member "runLow" 0;
    setField member "runHigh" (slli 1 62));
  poke run runModel model;
  poke run runState (reserve team bytes);
  copyBytes (peek run runState) state bytes;
  poke run runStateBytes bytes;
  poke run runSites sites;
  poke run runKey key;
  run

let callersNursery = lam run. peek run runCaller + abi "context.top"

let filterRun = lam run. lam count. lam threshold. lam isAlive.
  let population = temporaryPopulation (peek run runTeam) (peek run runModel) count in
  let result = runFilter population (peek run runState) 0.0 (peek run runKey) (bitsFloat threshold)
    (isAlive != 0) in
  moveLiving population (callersNursery run);
  pokeFloat run runLogZ result.logZ;
  poke run runStates (peek population ofStates);
  poke run runLogWeights (peek population ofLogWeights);
  1

let handOverState = lam run.
  let chain = peek run runChain in
  moveStates (peek chain chainPopulation) (currentState chain) 1 (callersNursery run);
  poke run runStates (currentState chain);
  poke run runLogWeights (chain + chainWeight);
  poke run runPriorWeight (peek chain chainCurrentPrior);
  1

-- Short, as there may be one such chain in every particle.
let briefWarmUp = 1000

let startRun = lam run. lam style. lam scale. lam temperature.
  let start = {model = peek run runModel, state = peek run runState, weight = 0.0} in
  let chain = newChain (peek run runTeam) start (peek run runSites) style (bitsFloat scale) in
  poke run runChain chain;
  poke chain chainTemperature temperature;
  startStream (peek run runKey);
  startChain chain (if style == redrawsOne then briefWarmUp else 0) (callersNursery run);
  handOverState run

let stepRun = lam run. lam temperature.
  let chain = peek run runChain in
  poke chain chainTemperature temperature;
  if stepChain chain false then handOverState run else 0

-- Gives 1 if the run has new states to read.
let useRun = lam run. lam job. lam a. lam b. lam c.
  let function =
    if job == jobFilter then addressOf filterRun
    else if job == jobStart then addressOf startRun
    else addressOf stepRun in
  let outcome = callAddress function (leaderOf run) run a b c 0 in
  if outcome >= 0 then outcome
  else if foundNoLife (leaderOf run) then 0
  else passOnFault run; 0

let closeRun = lam run. returnTeam run; 0

let offerInference = lam team.
  eachMember team (lam member.
    setField member "openRun" (addressOf openRun);
    setField member "useRun" (addressOf useRun);
    setField member "closeRun" (addressOf closeRun);
    setField member "defaultRuns" (asked team "defaultRuns"))
