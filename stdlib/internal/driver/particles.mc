-- The particle store: starting a model, running states on, and moving what they reach.
include "./pool.mc"

-- A model that has been set up, and the address and log-weight of its first state.
type Start = Struct {model : Model, state : Int, logWeight : Float}

-- Runs what all particles share. Its heap stays for the whole run, below the nursery.
let setUp : Team -> Int -> Start = outlined (lam team : Team. lam key.
  let thread = own () in
  let globals = reserve team (8 * team.request.globalWords) in
  eachMember team (lam member. member.globals := globals);
  let launched : Array Int = newArray team "Int" (1 + team.request.stateWords) in
  startStream key;
  (if callAddress team.request.setup (context ()) (address launched) 0 0 0 0 < 0
   then raiseAgain thread else ());
  thread.stackLimit := thread.stackFloor;
  thread.nursery := thread.top;
  clearLog ();
  let start : Start = newStruct team "Start" in
  start.model := structAt "Model" (at launched 0);
  start.state := address (itemsFrom launched 1);
  start.logWeight := thread.weight;
  start)

-- What `advance` must know of the particles that it runs.
type Runner = Struct {
  model : Model,
  common : Int,          -- the state from which all start
  inPlace : Array Int,   -- the ancestors 0, 1, 2, ...
  generation : Int, isCrowded : Bool, isFiltered : Bool
}

let newRunner = lam team. lam model. lam mostAtOnce.
  let runner : Runner = newStruct team "Runner" in
  runner.model := model;
  runner.inPlace := newArray team "Int" (mostAtOnce + abi "context.lanes");
  times mostAtOnce (lam i. put runner.inPlace i i);
  runner

-- Due whenever a state is duplicated: the copies share what `internal/store.mc` holds.
let startGeneration = lam runner : Runner. runner.generation := freshInt () + 1

let inLanes = lam model : Model. model.lanes > 1

let startStreams = lam model. lam key.
  startStream key;
  if inLanes model then startLaneStreams key else ()

-- Code in lanes lays out states by block, and must be told how large those are on each side.
let setBlockSizes = lam source. lam target.
  let log2 = lam size. srli (floatBits (int2float size)) 52 - 1023 in
  (own ()).sourceShift := log2 source;
  (own ()).targetShift := log2 target

-- Whether a fault came after the weight reached zero, or in a run that hardly could happen.
let isForgiven = lam thread : Context.
  thread.fault < abi "fault.memory" &&
  (thread.isFarFetched || (thread.weighing == 0 && thread.weight == minusInfinity))

-- Runs particles on from their ancestors' states. One that faults after dying just stays dead.
let advance = outlined (lam runner : Runner. lam source. lam ancestors : Array Int. lam target.
                        lam logWeights : Array Float. lam count.
  let thread = own () in
  let state = runner.model.state in
  let copied = source != target && state.reachesCell in
  let copy = lam i. lam ancestor.
    copyBytes (target + i * bytesOf state) (source + ancestor * bytesOf state) (bytesOf state) in
  let clone = lam i. lam cursor. cloneCells cursor (target + i * bytesOf state) state in
  -- All the copies of the common state's cells might not fit at once, and its step is often the last.
  let inTurn = copied && source == runner.common in
  (if copied && !inTurn then times count (lam i.
     let ancestor = at ancestors i in
     copy i ancestor;
     -- The first offspring keeps its parent's cells, unless another block may be cloning them.
     let inherits = i > 0 && ancestor != at ancestors (i - 1) && ancestor != at ancestors (count - 1) in
     if inherits then () else clone i (oldCursor ()))
   else ());
  let states = if copied then target else source in
  let ancestors = if copied then runner.inPlace else ancestors in
  recursive let from = lam particle.
    if particle == count then () else
    (if inTurn then copy particle 0; clone particle (nurseryCursor ()) else ());
    let until = if inTurn then particle + 1 else count in
    thread.particle := particle;
    if callAddress runner.model.advance (context ()) states (address ancestors) target
         (address logWeights) until >= 0 then from until
    else if isForgiven thread then
      put logWeights thread.particle minusInfinity;
      thread.faultPlace := 0;
      thread.weighing := 0;
      evacuate 0 (address state) 0;
      thread.stackLimit := thread.stackFloor;
      from (thread.particle + 1)
    else allocateInNursery (); raiseAgain thread
  in
  (if hasPointers state && count > 1 && thread.allocated < littleBytes * count
   then allocateInOld () else ());
  thread.allocated := 0;
  thread.generation := runner.generation;
  thread.isCrowded := runner.isCrowded;
  thread.isFiltered := runner.isFiltered;
  from 0;
  allocateInNursery ())

-- Moves what some states reach out of the team's memory, which is about to go or be reused.
let exportStates = lam team : Team. lam model : Model. lam states. lam count. lam cursor.
  copyReached racing (address team) (address team + team.request.memoryBytes) cursor states
    model.state count

-- Gives each thread an equal part of the memory through which results reach Python.
let exportCursors = lam team : Team.
  let request = team.request in
  let cursors : Array Cursor = newArray team "Cursor" team.size in
  let bytes = request.exportBytes / team.size / 8 * 8 in
  times team.size (lam thread.
    (at cursors thread).next := request.export + thread * bytes;
    (at cursors thread).limit := request.export + (thread + 1) * bytes);
  request.exported := request.exportBytes;
  cursors

let oldGarbageAllowed = 8388608

-- Once this much survives, getting pages back from the system costs little beside copying it.
let worthReleasing = 16777216
let largestPage = 65536

-- Gives the system back the pages in a range.
let releasePages = lam low. lam bytes.
  let first = roundUp low largestPage in
  let pages = (low + bytes - first) / largestPage in
  callNamed "madvise" first (pages * largestPage) (abi "madvise.release") 0 0 0;
  ()

let oldIsDue = lam team : Team. lam particles.
  oldBytes team >= 2 * team.survived + 64 * particles + oldGarbageAllowed

-- When the old space has doubled, `moveAll low` empties the half that starts there.
let collectOldIfDue = lam team : Team. lam particles. lam moveAll : Int -> ().
  let before = oldBytes team in
  if oldIsDue team particles then
    -- When little survives it moves straight back, so that only one half is ever large.
    times 2 (lam round.
      if round == 0 || 8 * oldBytes team < before then
        let low = oldRegion team 0 in
        useHalf team (1 - team.half);
        moveAll low;
        if oldBytes team > worthReleasing && 8 * oldBytes team >= before
        then releasePages low (halfBytes team) else ()
      else ());
    team.survived := oldBytes team
  else ()
