-- Teams for runs inside runs. The engine supplies their memory, which each thread keeps for reuse.
include "./chain.mc"
include "./filter.mc"

let requested = lam request. lam name. peek request (abi (concat "request." name))
let answer = lam team. lam name. lam value.
  poke (peek team teamRequest) (abi (concat "request." name)) value

let zeroBytes = lam address. lam bytes. callNamed "memset" address 0 bytes 0 0 0; ()

let teamFor = lam request.
  let field = requested request in
  newTeam request (field "contexts") (field "threads") (field "memory") (field "memoryBytes")
    (field "regionBytes")

let eachMember = lam team. lam action : Int -> ().
  times (peek team teamSize) (lam thread. action (memberOf team thread))

let inherit = lam member. lam name. setField member name (own name)

-- Gives a handle. The team's first member is the calling thread, under another context.
let borrowTeam = outlined (lam unused : ().
  let lender = own "team" in
  let request =
    if own "idle" != 0 then own "idle"
    else callAddress (asked lender "moreMemory") (context ()) (asked lender "innerThreads") 0 0 0 0 in
  (if request <= 0 then outOfMemory () else ());
  setOwn "idle" (requested request "nextIdle");
  let team = teamFor request in
  answer team "arrays" (asked team "arraysStart");
  let tables = peek team teamFree in
  let run = reserve team runBytes in
  poke run runTeam team;
  poke run runTables tables;
  poke run runCaller (context ());
  eachMember team (lam member.
    inherit member "openRun"; inherit member "useRun"; inherit member "closeRun";
    inherit member "defaultRuns";
    freshPast member (own "fresh"));
  let leader = memberOf team 0 in
  inherit leader "stackFloor";
  setField leader "stackLimit" (own "stackFloor");
  run)

let returnTeam = outlined (lam run.
  let team = peek run runTeam in
  let tables = peek run runTables in
  disband team;
  freshPast (context ()) (latestFresh team);
  eachMember team (lam member.
    setOwn "overflows" (own "overflows" + fieldOf member "overflows");
    setOwn "overflowedAt" (greater (own "overflowedAt") (fieldOf member "overflowedAt"));
    let idle = fieldOf member "idle" in
    zeroBytes member (abi "context.size");
    setField member "idle" idle);
  answer team "nextIdle" (own "idle");
  setOwn "idle" (peek team teamRequest);
  zeroBytes tables (peek team teamFree - tables);
  zeroBytes team teamBytes)

let leaderOf = lam run. memberOf (peek run runTeam) 0

-- Whether a search for a particle that lives gave up without finding one.
let foundNoLife = lam member.
  fieldOf member "fault" == abi "fault.retries" && fieldOf member "faultB" == 0

let passOnFault = lam run.
  let field = fieldOf (leaderOf run) in
  match (field "fault", field "faultPlace", field "faultA", field "faultB", field "faultC")
  with (fault, place, a, b, c) in
  returnTeam run;
  raise fault place a b c

-- Runs what all particles share. Its heap stays for the whole run, below the nursery.
let setUp = lam team. lam key.
  let globals = reserve team (8 * asked team "globalWords") in
  eachMember team (lam member. setField member "globals" globals);
  let started = reserve team (8 + 8 * asked team "stateWords") in
  startStream key;
  (if callAddress (asked team "setup") (context ()) started 0 0 0 0 < 0
   then raiseAgain (context ()) else ());
  setOwn "stackLimit" (own "stackFloor");
  setOwn "nursery" (own "top");
  setOwn "logTop" (own "log");
  {model = peek started 0, state = started + 8, weight = peekFloat (context ()) (abi "context.weight")}

let temporaryPopulation = lam team. lam model. lam count.
  let array = lam bytes. reserveArray team (bytes * (count + blockSizeFor count)) in
  let stateBytes = bytesOf (peek model (abi "model.state")) in
  (if count > slli 1 40 then outOfMemory () else ());
  newPopulation team model count (array stateBytes) (array stateBytes) (array 8)

-- These move what states reach out of the team's memory, which is about to go.
let moveStates = lam population. lam states. lam count. lam cursor.
  let team = peek population ofTeam in
  copyReached moving team (team + asked team "memoryBytes") cursor states
    (modelHas population "state") count

let moveLiving = lam population. lam cursor.
  let team = peek population ofTeam in
  if hasPointers (modelHas population "state") then
    times (blocksOf population) (lam block.
      stopIfAsked team;
      moveBlock population block moving team (team + asked team "memoryBytes") cursor)
  else ()
