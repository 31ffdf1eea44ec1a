-- The driver: compiled once, it runs any model. `corepl/runtime/engine.py` fills in its request.
include "./filter.mc"

let answer = lam team. lam name. lam value.
  poke (peek team teamRequest) (abi (concat "request." name)) value

-- Runs what all particles share. Its heap stays for the whole run, below the nursery.
let setUp = lam team. lam key.
  let globals = reserve team (8 * asked team "globalWords") in
  times (peek team teamSize) (lam thread. setField (memberOf team thread) "globals" globals);
  let started = reserve team (8 + 8 * asked team "stateWords") in
  startStream key;
  (if callAddress (asked team "setup") (context ()) started 0 0 0 0 < 0
   then raiseAgain (context ()) else ());
  setOwn "stackLimit" (own "stackFloor");
  setOwn "nursery" (own "top");
  setOwn "logTop" (own "log");
  {model = peek started 0, state = started + 8, weight = peekFloat (context ()) (abi "context.weight")}

-- Moves the results out of the run's memory, which is about to go.
let exportResults = lam team. lam population.
  let cursor = reserve team 16 in
  poke cursor 0 (asked team "export");
  poke cursor 8 (asked team "export" + asked team "exportBytes");
  (if hasPointers (modelHas population "state") && asked team "exportBytes" > 0 then
     times (blocksOf population) (lam block.
       moveBlock population block moving team (team + asked team "memoryBytes") cursor)
   else ());
  answer team "exported" (peek cursor 0 - asked team "export");
  answer team "samples" (peek population ofStates)

let longestTrace = 4000000

let inferWith = lam team.
  measureStack team;
  let key = subkey (asked team "seed") (asked team "run") in
  let start = setUp team (subkey key 0) in
  let population = newPopulation team start.model (asked team "particles") (asked team "states")
    (asked team "spareStates") (asked team "logWeights") in
  let trace = reserve team (longestTrace * abi "trace.size") in
  poke population ofTrace trace;
  poke population (ofTrace + 8) (trace + longestTrace * abi "trace.size");
  let result = runFilter population start.state start.weight (subkey key 1)
    (bitsFloat (asked team "resampleFrac")) (asked team "method" == abi "method.smc-apf") in
  exportResults team population;
  answer team "logZ" (floatBits result.logZ);
  answer team "ess" (floatBits result.ess);
  answer team "trace" trace;
  answer team "traceLength" ((peek population ofTrace - trace) / abi "trace.size");
  answer team "diedAt" (peek population ofDiedAt);
  0

-- Gives -1 after a fault, which the first context describes.
let run = lam request.
  let field = lam name. peek request (abi (concat "request." name)) in
  let team = newTeam request (context ()) (field "threads") (field "memory") (field "memoryBytes")
    (field "regionBytes") in
  let outcome = callAddress (addressOf inferWith) (context ()) team 0 0 0 0 in
  disband team;
  outcome

mexpr
addressOf run
