-- The thread pool: a team's threads take the parts of one job after another.
include "./team.mc"

let disbanded = -1
let lowHalf = 4294967295

let acquire = lam word : Atomic. atomicLoad (address word)
let release = lam word : Atomic. atomicStore (address word)

type Timespec = Struct {seconds : Int, nanoseconds : Int}

let nanoseconds = lam.
  let time : Timespec = structAt "Timespec" (own ()).work in
  callNamed "clock_gettime" (abi "clock.monotonic") (address time) 0 0 0 0;
  1000000000 * time.seconds + time.nanoseconds

-- Spins briefly, then gives up the core, then sleeps: another process may need it.
let waitUntil = lam isReady : () -> Bool.
  recursive let wait = lam tries.
    if isReady () then () else
    (if tries < 2000 then ()
     else if tries < 2500 then callNamed "sched_yield" 0 0 0 0 0 0; ()
     else callNamed "usleep" 50 0 0 0 0 0; ());
    wait (tries + 1)
  in wait 0

let runParts = outlined (lam team : Team. lam first. lam count.
  let failed = fieldAddress team "failed" in
  times count (lam i.
    if atomicLoad failed == 0 && callAddress team.job (context ()) team.subject (first + i) 0 0 0 < 0
    then atomicSwapIf failed 0 (context ()); () else ()))

-- Each thread has the same range of parts in every job, so that its particles stay in its cache.
-- Its ticket holds the job's number above, and below how many of those parts are not yet taken.
let ticketOf : Team -> Int -> Atomic = lam team. lam thread.
  structAt "Atomic" (address (memberOf team thread) + abi "context.size" - 64)
let firstPartOf = lam team : Team. lam thread. team.parts * thread / team.size

-- Works through its own parts and then the others', a few at a time, so that all finish together.
let helpOut = outlined (lam team : Team.
  times team.size (lam offset.
    let owner = modi ((own ()).thread + offset) team.size in
    recursive let claim = lam.
      let ticket = acquire (ticketOf team owner) in
      let left = andi ticket lowHalf in
      if left == 0 then () else
      let share = greater 1 (left / 4) in
      (if atomicSwapIf (address (ticketOf team owner)) ticket (ticket - share) then
         runParts team (firstPartOf team owner + left - share) share;
         atomicAdd (address team.unfinished) (negi share); ()
       else ());
      claim ()
    in claim ()))

let serve = lam unused : Int.
  let team = ownTeam () in
  measureStack team;
  recursive let next = lam seen.
    waitUntil (lam. acquire team.jobNumber != seen);
    let number = acquire team.jobNumber in
    if number == disbanded then 0 else helpOut team; next number
  in next 0

let threadMain = lam unused : Int. callAddress (addressOf serve) (context ()) 0 0 0 0 0

-- A thread that the system refuses is simply not there to help.
let startThreads = lam team : Team.
  team.isStarted := true;
  let attributes = reserve team 256 in
  callNamed "pthread_attr_init" attributes 0 0 0 0 0;
  callNamed "pthread_attr_setstacksize" attributes team.request.stackBytes 0 0 0 0;
  times (team.size - 1) (lam i.
    let member = memberOf team (i + 1) in
    let refused = callNamed "pthread_create" (fieldAddress member "pthread") attributes
      (addressOf threadMain) (address member) 0 0 in
    if andi refused lowHalf != 0 then member.pthread := 0 else ());
  callNamed "pthread_attr_destroy" attributes 0 0 0 0 0;
  ()

let disband = lam team : Team.
  release team.jobNumber disbanded;
  eachMember team (lam member.
    if member.pthread != 0 then callNamed "pthread_join" member.pthread 0 0 0 0 0; () else ())

-- A job is shared once one thread has worked this many nanoseconds on it, or expects to.
-- Starting the other threads costs more than waking them, so it waits until that is made up for.
let worthWaking = 20000
let patience = lam team : Team.
  if team.isStarted then worthWaking else greater worthWaking (200000 - team.missed)

-- Calls `job subject part` for every part below `parts`, on as many threads as are worth it.
-- `expected` is about how many nanoseconds they will take, or 0.
let shareJob = outlined (lam team : Team. lam job. lam subject. lam parts. lam expected.
  team.job := job;
  team.subject := subject;
  -- A particle may go on in any thread, and its fresh numbers must still increase.
  let mark = latestFresh team in
  eachMember team (lam member. freshPast member mark);
  (if expected > worthWaking then team.missed := team.missed + expected / 4 else ());
  let deadline = nanoseconds () + patience team in
  recursive let alone = lam left.
    if left == 0 || nanoseconds () > deadline then left
    else
      let count = lesser left (greater 1 (parts - left)) in
      runParts team (left - count) count;
      alone (left - count)
  in
  let left =
    if team.size == 1 || parts == 1 then runParts team 0 parts; 0
    else if expected > patience team then parts
    else alone parts in
  (if left > 0 then
     (if team.isStarted then () else startThreads team);
     release team.unfinished left;
     team.parts := left;
     let number = 1 + andi team.jobNumber.value 1073741823 in
     times team.size (lam thread.
       let count = firstPartOf team (thread + 1) - firstPartOf team thread in
       release (ticketOf team thread) (slli number 32 + count));
     release team.jobNumber number;
     helpOut team;
     waitUntil (lam. acquire team.unfinished == 0)
   else ());
  if team.failed != 0 then raiseAgain (contextAt team.failed) else ())

-- `shareJob` for a function, which captures nothing, of a struct of the named type and a part.
let share : all subject. Team -> String -> (subject -> Int -> ()) -> subject -> Int -> Int -> () =
  lam team. lam name. lam job. lam subject.
    shareJob team (addressOf (lam subject. lam part : Int. job (structAt name subject) part; 0))
      (address subject)
