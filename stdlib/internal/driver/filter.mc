-- The particle filter. With no checkpoints it is likelihood weighting.
include "./alive.mc"
include "./pioneer.mc"

let stepBlock = lam population. lam block.
  stopIfAsked (peek population ofTeam);
  match spanOf population block with (first, count) in
  let states = peek population ofStates + first * stateBytes population in
  let logWeights = peek population ofLogWeights + 8 * first in
  let origin = peek population ofOrigin in
  let ancestors =
    if origin != fromThemselves then scratchOf population
    else if inLanes population then 0
    else peek population ofInPlace in
  (if origin == fromAncestors then chooseAncestors population block ancestors
   else if origin == fromPioneer then times count (lam i. poke ancestors (8 * i) 0)
   else ());
  (if origin != fromThemselves then times count (lam i. pokeFloat logWeights (8 * i) 0.0) else ());
  let source =
    if origin != fromThemselves
    then peek population (if origin == fromPioneer then ofPioneer else ofSpareStates)
    else if inLanes population then peek population ofSpareStates + first * stateBytes population
    else states in
  let size = peek population ofBlockSize in
  setBlockSizes (if origin == fromPioneer then 1 else size) size;
  startStreams population (subkey (peek population ofKey) block);
  setOwn "running" 0;
  setOwn "checkpoint" 0;
  setOwn "diedAt" 0;
  advance population source ancestors states logWeights count;
  summariseBlock population block;
  0

let killBlock = lam population. lam block.
  match spanOf population block with (first, count) in
  times count (lam i. pokeFloat (peek population ofLogWeights) (8 * (first + i)) minusInfinity);
  0

let reviveParents = lam population. lam block.
  let ancestors = scratchOf population in
  chooseAncestors population block ancestors;
  times (spanOf population block).1 (lam i.
    pokeFloat (peek population ofLogWeights) (8 * peek ancestors (8 * i)) 0.0);
  0

-- Spares the collector the particles that the step with this key will not choose.
let killChildless = lam population. lam key.
  poke population ofKey key;
  iter (lam job. share (peek population ofTeam) job population (blocksOf population) 0)
    [addressOf killBlock, addressOf reviveParents]

-- Resamples whenever the ESS is at most `threshold` times the particles; the alive filter always.
let runFilter = outlined (lam population. lam initial. lam initialWeight. lam key. lam threshold.
                          lam isAlive.
  let team = peek population ofTeam in
  let count = int2float (peek population ofCount) in
  let job = if isAlive then addressOf fillAlive else addressOf stepBlock in
  let parts = blocksOf population + (if isAlive then 1 else 0) in
  -- `settled` is the log Z of the steps up to the last resampling, `pending` that of those since.
  recursive let step = lam number. lam settled. lam pending. lam expected.
    let resampled = peek population ofOrigin == fromAncestors in
    poke population ofKey (subkey key number);
    (if peek population ofOrigin == fromThemselves then () else startGeneration population);
    (if resampled || inLanes population then swapFields population ofStates ofSpareStates else ());
    let started = nanoseconds () in
    share team job population parts expected;
    let took = nanoseconds () - started in
    match summarise population with {logMean = logMean, ess = ess} in
    let logMean = if isAlive then logMean + logShareAlive population else logMean in
    let previous = peek population ofTrace - abi "trace.size" in
    (if isAlive || peek population ofTrace >= peek population (ofTrace + 8) then ()
     else if resampled then poke previous (abi "trace.survivors") (countParents population)
     else ());
    if sumOverBlocks population blockRunning == 0 then
      poke population ofDiedAt (fromAnyBlock population blockDiedAt);
      {logZ = settled + logMean, ess = ess}
    else
      recordCheckpoint population (fromAnyBlock population blockCheckpoint) ess (logMean - pending);
      let resamples = ess <= threshold * count * 1.000000001 in
      (if isAlive then ()
       else if resamples && oldIsDue population then killChildless population (subkey key (number + 1))
       else ());
      collectParticlesIfDue population;
      if isAlive || resamples then
        poke population ofOrigin fromAncestors;
        step (number + 1) (settled + logMean) 0.0 took
      else
        poke population ofOrigin fromThemselves;
        step (number + 1) settled logMean took
  in
  useHalf team 0;
  poke team teamSurvived 0;
  let common = sendPioneer population initial initialWeight in
  if common == minusInfinity then
    times (peek population ofCount) (lam i. pokeFloat (peek population ofLogWeights) (8 * i) common);
    poke population ofDiedAt (own "diedAt");
    {logZ = common, ess = 0.0}
  else
    poke population ofOrigin fromPioneer;
    poke population ofIsCrowded (if count > 1.0 then 1 else 0);
    poke population ofIsFiltered (if count > 1.0 && (threshold > 0.0 || isAlive) then 1 else 0);
    step 0 common 0.0 0)
