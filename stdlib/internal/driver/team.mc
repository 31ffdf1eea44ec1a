-- A team: threads that share an old space, and the memory that they have.
include "./memory.mc"
include "./streams.mc"
include "./tallies.mc"

-- A word that threads contend for.
type Atomic = Struct {value : Int}

type Team = Struct {
  request : Request, size : Int,
  free : Inline Cursor,  -- zeroed memory that nothing uses yet
  old : Int,             -- two halves, each with one region per thread
  region : Int, half : Int,
  survived : Int,        -- bytes in the old space after the last collection
  -- The rest is for `pool.mc`.
  isStarted : Bool, job : Int, subject : Int, parts : Int,
  failed : Int,          -- the context of a thread that faulted
  missed : Int,          -- a guess at the time that more threads would have saved
  jobNumber : Atomic, unfinished : Atomic
}

let teamAt : Int -> Team = structAt "Team"
let ownTeam = lam. teamAt (own ()).team
let memberOf = lam team : Team. lam thread.
  contextAt (team.request.contexts + thread * abi "context.size")
let eachMember = lam team : Team. lam action : Context -> ().
  times team.size (lam thread. action (memberOf team thread))

-- Zeroed memory, on cache lines of its own. One thread at a time may ask.
let reserve = lam team : Team. lam bytes. take team.free (roundUp bytes 64)
let newStruct = lam team. lam name. structAt name (reserve team (sizeOf name))
let newArray = lam team. lam name. lam count. arrayAt name (reserve team (sizeOf name * count))

-- Likewise for large amounts, which need not be zero.
let reserveLarge = lam team : Team. lam bytes. take (cursorIn team.request "arrays") (roundUp bytes 64)
let newLargeArray = lam team. lam name. lam count. arrayAt name (reserveLarge team (sizeOf name * count))

let halfBytes = lam team : Team. team.size * team.region
let oldRegion = lam team : Team. lam thread. team.old + team.half * halfBytes team + thread * team.region

-- Makes one half of the old space the empty, current one.
let useHalf = lam team : Team. lam half.
  team.half := half;
  eachMember team (lam member.
    member.oldTop := oldRegion team member.thread;
    member.oldLimit := oldRegion team (member.thread + 1);
    member.oldLow := oldRegion team 0;
    member.oldHigh := oldRegion team team.size)

let oldBytes = lam team : Team.
  loop team.size 0 (lam bytes. lam thread.
    bytes + (memberOf team thread).oldTop - oldRegion team thread)

let equip = lam team : Team. lam thread.
  let member = memberOf team thread in
  let request = team.request in
  let area = lam bytes. lam field.
    let cursor = cursorIn member field in
    cursor.next := reserve team bytes;
    cursor.limit := cursor.next + bytes;
    cursor.next in
  member.nursery := area team.region "top";
  member.log := area (team.region / 4) "logTop";
  area (team.region / 8) "work";
  area (team.region / 8) "tallies";
  area (team.region / 4) "cloneTable";
  member.runLow := request.memory;
  member.runHigh := request.memory + request.memoryBytes;
  member.team := address team;
  member.thread := thread;
  member.fresh := thread;
  member.externals := request.externals;
  member.host := request.host;
  member.tally := addressOf tally;
  member.collect := addressOf collect;
  member.evacuate := addressOf evacuate;
  member.extend := addressOf extend;
  member.touch := addressOf touch;
  member.publish := addressOf publish;
  member.reseed := addressOf startStream

-- A team lies at the start of its zeroed memory, and then come its two atomics.
let teamBytes = roundUp (sizeOf "Team") 64 + 128

let newTeam = lam request : Request.
  let team = teamAt request.memory in
  team.request := request;
  team.size := request.threads;
  team.region := request.regionBytes;
  team.free.next := request.memory + teamBytes - 128;
  team.free.limit := request.memory + request.memoryBytes;
  team.jobNumber := newStruct team "Atomic";
  team.unfinished := newStruct team "Atomic";
  team.old := reserve team (2 * halfBytes team);
  times team.size (equip team);
  useHalf team 0;
  team

-- Within `callAddress`, the jump buffer shows where the stack is.
let measureStack = lam team : Team.
  let thread = own () in
  thread.stackFloor := thread.jump - team.request.stackBytes + slli 1 20;
  thread.stackLimit := thread.stackFloor

let stopIfAsked = lam team : Team.
  if atomicLoad (fieldAddress team.request "stop") != 0 then raise (abi "fault.stopped") 0 0 0 0 else ()

let noteProgress = lam team : Team. atomicAdd (fieldAddress team.request "progress") 1; ()

-- The thread's next fresh number will be past `mark`. Its low bits say whose it is.
let freshPast = lam member : Context. lam mark.
  member.fresh := greater member.fresh (ori mark (abi "context.freshStep" - 1) + 1 + member.thread)

let latestFresh = lam team : Team.
  loop team.size 0 (lam mark. lam thread. greater mark (memberOf team thread).fresh)
