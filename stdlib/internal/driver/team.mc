-- A team: threads that share an old space and take the parts of one job after another.
include "./memory.mc"
include "./streams.mc"
include "./tallies.mc"

-- Offsets in a team. The words that threads contend for have cache lines to themselves.
let teamRequest = 0
let teamContexts = 8
let teamSize = 16
let teamStarted = 24
let teamFree = 32       -- a cursor over memory that nothing uses yet
let teamOld = 48        -- two halves, each with one region per thread
let teamRegion = 56
let teamHalf = 64
let teamSurvived = 72   -- bytes in the old space after the last collection
let teamJob = 80
let teamSubject = 88
let teamFailed = 96     -- the context of a thread that faulted
let teamMissed = 104    -- a guess at the time that more threads would have saved
let teamParts = 112
let teamJobNumber = 128
let teamUnfinished = 192
let teamBytes = 256

let disbanded = -1
let lowHalf = 4294967295

let asked = lam team. lam name. peek (peek team teamRequest) (abi (concat "request." name))
let memberOf = lam team. lam thread. peek team teamContexts + thread * abi "context.size"
let setField = lam member. lam name. lam value. poke member (abi (concat "context." name)) value
let fieldOf = lam member. lam name. peek member (abi (concat "context." name))

let reserve = lam team. lam bytes. take (team + teamFree) (roundUp bytes 64)

let halfBytes = lam team. peek team teamSize * peek team teamRegion
let oldRegion = lam team. lam thread.
  peek team teamOld + peek team teamHalf * halfBytes team + thread * peek team teamRegion

-- Makes one half of the old space the empty, current one.
let useHalf = lam team. lam half.
  poke team teamHalf half;
  times (peek team teamSize) (lam thread.
    let member = memberOf team thread in
    setField member "oldTop" (oldRegion team thread);
    setField member "oldLimit" (oldRegion team (thread + 1));
    setField member "oldLow" (oldRegion team 0);
    setField member "oldHigh" (oldRegion team (peek team teamSize)))

let oldBytes = lam team.
  loop (peek team teamSize) 0 (lam bytes. lam thread.
    bytes + fieldOf (memberOf team thread) "oldTop" - oldRegion team thread)

let equip = lam team. lam thread.
  let member = memberOf team thread in
  let region = peek team teamRegion in
  let area = lam bytes. lam startField. lam limitField.
    let start = reserve team bytes in
    setField member startField start;
    setField member limitField (start + bytes);
    start in
  setField member "nursery" (area region "top" "limit");
  setField member "log" (area (region / 4) "logTop" "logLimit");
  area (region / 8) "work" "workLimit";
  area (region / 8) "tallies" "talliesLimit";
  area (region / 4) "cloneTable" "cloneLimit";
  setField member "runLow" (asked team "memory");
  setField member "runHigh" (asked team "memory" + asked team "memoryBytes");
  setField member "tally" (addressOf tally);
  setField member "team" team;
  setField member "thread" thread;
  setField member "fresh" thread;
  setField member "externals" (asked team "externals");
  setField member "host" (asked team "host");
  setField member "collect" (addressOf collect);
  setField member "evacuate" (addressOf evacuate);
  setField member "extend" (addressOf extend);
  setField member "touch" (addressOf touch);
  setField member "publish" (addressOf publish);
  setField member "reseed" (addressOf startStream)

-- A team in `bytes` of zeroed memory, whose threads have contexts from `contexts` on.
let newTeam = lam request. lam contexts. lam size. lam memory. lam bytes. lam region.
  let team = memory in
  poke team teamRequest request;
  poke team teamContexts contexts;
  poke team teamSize size;
  poke team teamRegion region;
  poke team teamFree (memory + teamBytes);
  poke team (teamFree + 8) (memory + bytes);
  poke team teamOld (reserve team (2 * halfBytes team));
  times size (equip team);
  useHalf team 0;
  team

-- Within `callAddress`, the jump buffer shows where the stack is.
let measureStack = lam team.
  let floor = own "jump" - asked team "stackBytes" + slli 1 20 in
  setOwn "stackFloor" floor;
  setOwn "stackLimit" floor

let stopIfAsked = lam team.
  if atomicLoad (peek team teamRequest + abi "request.stop") != 0
  then raise (abi "fault.stopped") 0 0 0 0 else ()

let nanoseconds = lam.
  let time = own "work" in
  callNamed "clock_gettime" (abi "clock.monotonic") time 0 0 0 0;
  1000000000 * peek time 0 + peek time 8

-- Spins briefly, then gives up the core, then sleeps: another process may need it.
let waitUntil = lam isReady : () -> Bool.
  recursive let wait = lam tries.
    if isReady () then () else
    (if tries < 2000 then ()
     else if tries < 2500 then callNamed "sched_yield" 0 0 0 0 0 0; ()
     else callNamed "usleep" 50 0 0 0 0 0; ());
    wait (tries + 1)
  in wait 0

let runParts = outlined (lam team. lam first. lam count.
  times count (lam i.
    if atomicLoad (team + teamFailed) == 0 &&
      callAddress (peek team teamJob) (context ()) (peek team teamSubject) (first + i) 0 0 0 < 0
    then atomicSwapIf (team + teamFailed) 0 (context ()); () else ()))

-- Each thread has the same range of parts in every job, so that its particles stay in its cache.
-- Its ticket holds the job's number above, and below how many of those parts are not yet taken.
let ticketOf = lam team. lam thread. memberOf team thread + abi "context.size" - 64
let firstPartOf = lam team. lam thread. peek team teamParts * thread / peek team teamSize

-- Works through its own parts and then the others', a few at a time, so that all finish together.
let helpOut = outlined (lam team.
  times (peek team teamSize) (lam offset.
    let owner = modi (own "thread" + offset) (peek team teamSize) in
    recursive let claim = lam.
      let ticket = atomicLoad (ticketOf team owner) in
      let left = andi ticket lowHalf in
      if left == 0 then () else
      let share = greater 1 (left / 4) in
      (if atomicSwapIf (ticketOf team owner) ticket (ticket - share) then
         runParts team (firstPartOf team owner + left - share) share;
         atomicAdd (team + teamUnfinished) (negi share); ()
       else ());
      claim ()
    in claim ()))

let serve = lam team.
  measureStack team;
  recursive let next = lam seen.
    waitUntil (lam. atomicLoad (team + teamJobNumber) != seen);
    let number = atomicLoad (team + teamJobNumber) in
    if number == disbanded then 0 else helpOut team; next number
  in next 0

let threadMain = lam unused : Int. callAddress (addressOf serve) (context ()) (own "team") 0 0 0 0

-- A thread that the system refuses is simply not there to help.
let startThreads = lam team.
  poke team teamStarted 1;
  let attributes = reserve team 256 in
  callNamed "pthread_attr_init" attributes 0 0 0 0 0;
  callNamed "pthread_attr_setstacksize" attributes (asked team "stackBytes") 0 0 0 0;
  times (peek team teamSize - 1) (lam i.
    let member = memberOf team (i + 1) in
    let handle = member + abi "context.pthread" in
    let refused = callNamed "pthread_create" handle attributes (addressOf threadMain) member 0 0 in
    if andi refused lowHalf != 0 then poke handle 0 0 else ());
  callNamed "pthread_attr_destroy" attributes 0 0 0 0 0;
  ()

let disband = lam team.
  atomicStore (team + teamJobNumber) disbanded;
  times (peek team teamSize) (lam thread.
    let handle = fieldOf (memberOf team thread) "pthread" in
    if handle != 0 then callNamed "pthread_join" handle 0 0 0 0 0; () else ())

-- The thread's next fresh number will be past `mark`. Its low bits say whose it is.
let freshPast = lam member. lam mark.
  let next = ori mark (abi "context.freshStep" - 1) + 1 + fieldOf member "thread" in
  setField member "fresh" (greater (fieldOf member "fresh") next)

let latestFresh = lam team.
  loop (peek team teamSize) 0 (lam mark. lam thread. greater mark (fieldOf (memberOf team thread) "fresh"))

-- A job is shared once one thread has worked this many nanoseconds on it, or expects to.
-- Starting the other threads costs more than waking them, so it waits until that is made up for.
let worthWaking = 20000
let patience = lam team.
  if peek team teamStarted != 0 then worthWaking else greater worthWaking (200000 - peek team teamMissed)

-- Calls `job subject part` for every part below `parts`, on as many threads as are worth it.
let share = outlined (lam team. lam job. lam subject. lam parts. lam expected.
  poke team teamJob job;
  poke team teamSubject subject;
  -- A particle may go on in any thread, and its fresh numbers must still increase.
  let mark = latestFresh team in
  times (peek team teamSize) (lam thread. freshPast (memberOf team thread) mark);
  (if expected > worthWaking then poke team teamMissed (peek team teamMissed + expected / 4) else ());
  let deadline = nanoseconds () + patience team in
  recursive let alone = lam left.
    if left == 0 || nanoseconds () > deadline then left
    else
      let count = lesser left (greater 1 (parts - left)) in
      runParts team (left - count) count;
      alone (left - count)
  in
  let left =
    if peek team teamSize == 1 || parts == 1 then runParts team 0 parts; 0
    else if expected > patience team then parts
    else alone parts in
  (if left > 0 then
     (if peek team teamStarted == 0 then startThreads team else ());
     atomicStore (team + teamUnfinished) left;
     poke team teamParts left;
     let number = 1 + andi (peek team teamJobNumber) 1073741823 in
     times (peek team teamSize) (lam thread.
       let count = firstPartOf team (thread + 1) - firstPartOf team thread in
       atomicStore (ticketOf team thread) (slli number 32 + count));
     atomicStore (team + teamJobNumber) number;
     helpOut team;
     waitUntil (lam. atomicLoad (team + teamUnfinished) == 0)
   else ());
  if peek team teamFailed != 0 then raiseAgain (peek team teamFailed) else ())
