-- Until the first draw all particles are alike, so one of them goes ahead for all.
include "./population.mc"

-- A larger state is not worth copying at every checkpoint; its steps are run again instead.
let cheapCopy = 4096

let recordCheckpoint = lam population. lam place. lam ess. lam increment.
  let entry = peek population ofTrace in
  let request = peek (peek population ofTeam) teamRequest in
  poke request (abi "request.progress") (peek request (abi "request.progress") + 1);
  if entry < peek population (ofTrace + 8) then
    poke entry (abi "trace.place") place;
    pokeFloat entry (abi "trace.ess") ess;
    pokeFloat entry (abi "trace.increment") increment;
    poke entry (abi "trace.survivors") (peek population ofCount);
    poke population ofTrace (entry + abi "trace.size")
  else ()

-- Leaves in the population's first pioneer state the last one before any draw, and gives its weight.
let sendPioneer = lam population. lam initial. lam initialWeight.
  let team = peek population ofTeam in
  let descriptor = modelHas population "state" in
  let kept = peek population ofPioneer in
  let ahead = kept + bytesOf descriptor in
  let logWeight = peek population ofLogWeights in
  let copy = lam target. lam source.
    let before = own "oldTop" in
    startGeneration population;
    copyBytes target source (bytesOf descriptor);
    cloneCells (oldCursor ()) target descriptor;
    own "oldTop" - before in
  -- Whether the step drew nothing.
  let step = outlined (lam population. lam kept. lam ahead. lam logWeight.
    let team = peek population ofTeam in
    stopIfAsked team;
    collectOldIfDue population (lam low.
      copyReached moving low (low + halfBytes team) (oldCursor ()) kept (modelHas population "state") 2);
    startStreams population 0;
    let unused = (own "random0", own "laneRandom") in
    setBlockSizes 1 1;
    setOwn "running" 0;
    setOwn "pioneerRandom" unused.0;
    advance population ahead (peek population ofInPlace) ahead logWeight 1;
    setOwn "pioneerRandom" 0;
    own "random0" == unused.0 && own "laneRandom" == unused.1) in
  -- `behind` counts the steps that the pioneer has taken since `kept` was copied from it.
  recursive let go = lam keptWeight. lam behind. lam isCheap.
    let before = peekFloat logWeight 0 in
    if step population kept ahead logWeight then
      let weight = peekFloat logWeight 0 in
      if own "running" == 0 then copyBytes kept ahead (bytesOf descriptor); weight
      else
        recordCheckpoint population (own "checkpoint") (int2float (peek population ofCount))
          (weight - before);
        if isCheap then go weight 0 (copy kept ahead < cheapCopy) else go keptWeight (behind + 1) false
    else
      copyBytes ahead kept (bytesOf descriptor);
      pokeFloat logWeight 0 keptWeight;
      times behind (lam. step population kept ahead logWeight; ());
      copyBytes kept ahead (bytesOf descriptor);
      peekFloat logWeight 0
  in
  copy kept initial;
  if modelHas population "hasEffects" != 0 || peek population ofCount == 1 then initialWeight
  else
    pokeFloat logWeight 0 initialWeight;
    go initialWeight 0 (copy ahead initial < cheapCopy)
