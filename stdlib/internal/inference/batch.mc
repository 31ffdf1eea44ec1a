-- A batch of independent filters, one to a thread, each with its own draw of the parameters.
include "./teams.mc"

-- Systematic draws, of equal weight.
let keepSamples = lam population. lam target. lam kept. lam key.
  let count = peek population ofCount in
  let bytes = stateBytes population in
  let logWeight = lam i. peekFloat (peek population ofLogWeights) (8 * i) in
  let top = loop count minusInfinity (lam top. lam i. if logWeight i > top then logWeight i else top) in
  let below = reserveArray (peek population ofTeam) (8 * count) in
  let total = loop count 0.0 (lam sum. lam i.
    pokeFloat below (8 * i) sum;
    sum + exp (logWeight i - top)) in
  times kept (lam i.
    let share = (int2float i + 0.999999 * unitOfKey key) / int2float kept in
    let chosen = lastAtMost below 8 count (total * share * 0.9999999999999998) in
    copyBytes (target + i * bytes) (peek population ofStates + chosen * bytes) bytes)

let drawOf = lam batch. lam index. asked batch "draws" + index * asked batch "drawBytes"

-- With no particles it only finds the draw's prior density.
let filterDraw = lam run. lam batch. lam index. lam cursor.
  let team = peek run runTeam in
  let key = subkey (asked batch "key") (asked batch "firstDraw" + index) in
  setOwn "draw" (drawOf batch index);
  poke (drawOf batch index) (abi "draw.key") (subkey key 0);
  -- What included files draw is the same for every filter.
  let start = setUp team (subkey (subkey (asked batch "seed") 0) 0) in
  setOwn "draw" 0;
  if asked batch "particles" == 0 || start.weight == minusInfinity then 0 else
  let population = temporaryPopulation team start.model (asked batch "particles") in
  let result = runFilter population start.state start.weight (subkey key 1)
    (bitsFloat (asked batch "resampleFrac")) false in
  pokeFloat (drawOf batch index) (abi "draw.logZ") result.logZ;
  setOwn "diedAt" (peek population ofDiedAt);
  let kept = asked batch "kept" in
  let samples = asked batch "states" + index * kept * stateBytes population in
  (if kept == 0 || result.logZ == minusInfinity then () else
   keepSamples population samples kept (subkey key 2);
   if asked batch "exportBytes" > 0 then moveStates population samples kept cursor else ());
  0

let filterPart = lam cursors. lam index.
  let batch = own "team" in
  stopIfAsked batch;
  let run = borrowTeam () in
  let leader = leaderOf run in
  pokeFloat (drawOf batch index) (abi "draw.logZ") minusInfinity;
  let failed =
    callAddress (addressOf filterDraw) leader run batch index (cursors + 64 * own "thread") 0 < 0 in
  -- A draw whose parameters alone make it impossible has no errors. Nor has one that is only
  -- being priced: it will fault again if it is ever run.
  let isForgiven = fieldOf leader "fault" < abi "fault.memory" && fieldOf leader "draw" != 0 &&
    (asked batch "particles" == 0 || peekFloat leader (abi "context.weight") == minusInfinity) in
  pokeFloat (drawOf batch index) (abi "draw.diedAt") (int2float (fieldOf leader "diedAt"));
  (if failed && isForgiven == false then passOnFault run else returnTeam run);
  atomicAdd (peek batch teamRequest + abi "request.progress") 1;
  0

let runBatch = lam team.
  let cursors = reserve team (64 * peek team teamSize) in
  let bytes = asked team "exportBytes" / peek team teamSize / 8 * 8 in
  times (peek team teamSize) (lam thread.
    poke cursors (64 * thread) (asked team "export" + thread * bytes);
    poke cursors (64 * thread + 8) (asked team "export" + (thread + 1) * bytes));
  share team (addressOf filterPart) cursors (asked team "drawCount") 0;
  answer team "exported" (asked team "exportBytes")
