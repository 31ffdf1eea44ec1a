-- The driver: compiled once, it runs any model. `corepl/runtime/engine.py` fills in its request.
include "./batch.mc"
include "./services.mc"

let exportCursor = lam team.
  let cursor = reserve team 16 in
  poke cursor 0 (asked team "export");
  poke cursor 8 (asked team "export" + asked team "exportBytes");
  cursor

let longestTrace = 4000000

let filterOnce = lam team. lam start. lam key. lam cursor.
  let population = newPopulation team start.model (asked team "particles") (asked team "states")
    (asked team "spareStates") (asked team "logWeights") in
  let trace = reserve team (longestTrace * abi "trace.size") in
  poke population ofTrace trace;
  poke population (ofTrace + 8) (trace + longestTrace * abi "trace.size");
  let result = runFilter population start.state start.weight key
    (bitsFloat (asked team "resampleFrac")) (asked team "method" == abi "method.smc-apf") in
  (if asked team "exportBytes" > 0 then moveLiving population cursor else ());
  answer team "samples" (peek population ofStates);
  answer team "logZ" (floatBits result.logZ);
  answer team "ess" (floatBits result.ess);
  answer team "trace" trace;
  answer team "traceLength" ((peek population ofTrace - trace) / abi "trace.size");
  answer team "diedAt" (peek population ofDiedAt)

let shortestWarmUp = 2000

let sampleChain = lam team. lam start. lam key. lam cursor.
  let chain = newChain team start (asked team "sites") redrawsOne 1.0 in
  let population = peek chain chainPopulation in
  let count = asked team "particles" in
  let bytes = stateBytes population in
  startStream key;
  startChain chain (greater shortestWarmUp (count / 8)) (nurseryCursor ());
  times count (lam i.
    let sample = asked team "states" + i * bytes in
    let accepted = stepChain chain false in
    (if accepted then answer team "accepted" (asked team "accepted" + 1) else ());
    answer team "progress" i;
    if i > 0 && accepted == false then copyBytes sample (sample - bytes) bytes else
    copyBytes sample (currentState chain) bytes;
    if asked team "exportBytes" > 0 then moveStates population sample 1 cursor else ());
  answer team "ess" (floatBits (int2float count))

let inferWith = lam team.
  measureStack team;
  (if asked team "drawCount" > 0 then runBatch team else
   let key = subkey (asked team "seed") (asked team "run") in
   let cursor = exportCursor team in
   offerInference team;
   let start = setUp team (subkey key 0) in
   (if asked team "method" == abi "method.mcmc-lightweight"
    then sampleChain team start (subkey key 1) cursor
    else filterOnce team start (subkey key 1) cursor);
   answer team "exported" (peek cursor 0 - asked team "export"));
  0

-- Gives -1 after a fault, which the first context describes.
let run = lam request.
  let team = teamFor request in
  let outcome = callAddress (addressOf inferWith) (context ()) team 0 0 0 0 in
  disband team;
  outcome

mexpr
addressOf run
