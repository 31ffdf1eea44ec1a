-- A population of particles in fixed blocks: advancing a block, and keeping the old space small.
include "./team.mc"

let minusInfinity = -1.0 / 0.0

-- Offsets in a population.
let ofTeam = 0
let ofModel = 8
let ofCount = 16
let ofBlockSize = 24
let ofStates = 32
let ofSpareStates = 40
let ofLogWeights = 48
let ofWeights = 56        -- each block's, relative to its largest
let ofSpareWeights = 64
let ofSummaries = 72
let ofPlan = 80           -- per block: the weight before it, and the scale of its weights
let ofLastWeighty = 88    -- the last block with any weight
let ofScratch = 96        -- per thread: room for one block's ancestors
let ofInPlace = 104       -- the ancestors 0, 1, 2, ...
let ofKey = 112           -- of this step's streams
let ofOrigin = 120        -- where this step's particles come from
let ofPioneer = 128       -- two states: one particle that goes ahead, and a copy from earlier
let ofTrace = 136         -- a cursor; checkpoints past its limit are not recorded
let ofCollecting = 152    -- the start of the half being emptied
let ofDiedAt = 160
let ofGeneration = 168
let ofIsCrowded = 176
let ofIsFiltered = 184
let populationBytes = 192

let fromPioneer = 0
let fromThemselves = 1
let fromAncestors = 2

-- Offsets in a block's summary.
let blockTop = 0
let blockSum = 8
let blockSquares = 16
let blockRunning = 24
let blockCheckpoint = 32
let blockDiedAt = 40
let blockParents = 48     -- how many distinct ancestors it has
let blockFirstParent = 56
let blockLastParent = 64
let blockTries = 72
let summaryBytes = 128

let largestBlock = abi "block.largest"
let scratchBytes = 8 * (largestBlock + 8)

let modelHas = lam population. lam name. peek (peek population ofModel) (abi (concat "model." name))
let stateBytes = lam population. bytesOf (modelHas population "state")
let blocksOf = lam population.
  roundUp (peek population ofCount) (peek population ofBlockSize) / peek population ofBlockSize
let summaryOf = lam population. lam block. peek population ofSummaries + summaryBytes * block
let scratchOf = lam population. peek population ofScratch + scratchBytes * own "thread"

-- Its first particle, and how many it has.
let spanOf = lam population. lam block.
  let first = block * peek population ofBlockSize in
  (first, lesser (peek population ofBlockSize) (peek population ofCount - first))

let swapFields = lam population. lam a. lam b.
  let kept = peek population a in
  poke population a (peek population b);
  poke population b kept

-- A power of two. It depends on nothing else, or the numbers would depend on the machine.
let blockSizeFor = lam count.
  loop 7 (abi "context.lanes") (lam size. lam.
    if size < largestBlock && 128 * size <= count then 2 * size else size)

-- The arrays have room for `count` particles and one block more.
let newPopulation = lam team. lam model. lam count. lam states. lam spareStates. lam logWeights.
  let population = reserve team populationBytes in
  let set = poke population in
  set ofTeam team; set ofModel model; set ofCount count;
  set ofBlockSize (blockSizeFor count);
  set ofStates states; set ofSpareStates spareStates; set ofLogWeights logWeights;
  set ofWeights (reserve team (8 * count + scratchBytes));
  set ofSpareWeights (reserve team (8 * count + scratchBytes));
  set ofSummaries (reserve team (summaryBytes * (blocksOf population + 1)));
  set ofPlan (reserve team (16 * blocksOf population));
  set ofScratch (reserve team (scratchBytes * peek team teamSize));
  set ofPioneer (reserve team (2 * abi "context.lanes" * stateBytes population));
  set ofInPlace (reserve team scratchBytes);
  times (peek population ofBlockSize) (lam i. poke (peek population ofInPlace) (8 * i) i);
  population

-- Due whenever a state is duplicated: the copies share what `internal/store.mc` holds.
let startGeneration = lam population. poke population ofGeneration (freshInt () + 1)

let inLanes = lam population. modelHas population "lanes" > 1

let startStreams = lam population. lam key.
  startStream key;
  if inLanes population then startLaneStreams key else ()

-- Code in lanes lays out states by block, and must be told how large those are on each side.
let setBlockSizes = lam source. lam target.
  let log2 = lam size. srli (floatBits (int2float size)) 52 - 1023 in
  setOwn "sourceShift" (log2 source);
  setOwn "targetShift" (log2 target)

-- Runs particles on from their ancestors' states. One that faults after dying just stays dead.
let advance = outlined (lam population. lam source. lam ancestors. lam target. lam logWeights.
                        lam count.
  let state = modelHas population "state" in
  let copied = source != target && reachesCell state in
  let copy = lam i. lam ancestor.
    copyBytes (target + i * bytesOf state) (source + ancestor * bytesOf state) (bytesOf state) in
  let clone = lam i. lam cursor. cloneCells cursor (target + i * bytesOf state) state in
  -- All the copies of the pioneer's cells might not fit at once, and its step is often the last.
  let inTurn = copied && source == peek population ofPioneer in
  (if copied && inTurn == false then times count (lam i.
     let ancestor = peek ancestors (8 * i) in
     copy i ancestor;
     -- The first offspring keeps its parent's cells, unless another block may be cloning them.
     let inherits = i > 0 && ancestor != peek ancestors (8 * i - 8) &&
       ancestor != peek ancestors (8 * count - 8) in
     if inherits then () else clone i (oldCursor ()))
   else ());
  let states = if copied then target else source in
  let ancestors = if copied then peek population ofInPlace else ancestors in
  recursive let from = lam particle.
    if particle == count then () else
    (if inTurn then copy particle 0; clone particle (nurseryCursor ()) else ());
    let until = if inTurn then particle + 1 else count in
    setOwn "particle" particle;
    if callAddress (modelHas population "advance") (context ()) states ancestors target logWeights
         until >= 0 then from until
    else if own "fault" < abi "fault.memory" && own "weighing" == 0 &&
      peekFloat (context ()) (abi "context.weight") == minusInfinity
    then
      pokeFloat logWeights (8 * own "particle") minusInfinity;
      setOwn "faultPlace" 0;
      evacuate 0 state 0;
      setOwn "stackLimit" (own "stackFloor");
      from (own "particle" + 1)
    else allocateInNursery (); raiseAgain (context ())
  in
  (if hasPointers state && count > 1 && own "allocated" < littleBytes * count
   then allocateInOld () else ());
  setOwn "allocated" 0;
  setOwn "generation" (peek population ofGeneration);
  setOwn "isCrowded" (peek population ofIsCrowded);
  setOwn "isFiltered" (peek population ofIsFiltered);
  from 0;
  allocateInNursery ())

-- Moves what the living particles of a block reach from one range of memory to a cursor.
let moveBlock = lam population. lam block. lam mode. lam low. lam high. lam cursor.
  match spanOf population block with (first, count) in
  times count (lam i.
    if peekFloat (peek population ofLogWeights) (8 * (first + i)) > minusInfinity then
      copyReached mode low high cursor
        (peek population ofStates + (first + i) * stateBytes population)
        (modelHas population "state") 1
    else ())

let collectBlock = lam population. lam block.
  let low = peek population ofCollecting in
  moveBlock population block racing low (low + halfBytes (peek population ofTeam)) (oldCursor ());
  0

let oldGarbageAllowed = 8388608

-- Once this much survives, getting pages back from the system costs little beside copying it.
let worthReleasing = 16777216
let largestPage = 65536

-- Gives the system back the pages in a range.
let release = lam low. lam bytes.
  let first = roundUp low largestPage in
  let pages = (low + bytes - first) / largestPage in
  callNamed "madvise" first (pages * largestPage) (abi "madvise.release") 0 0 0;
  ()

let oldIsDue = lam population.
  let team = peek population ofTeam in
  oldBytes team >= 2 * peek team teamSurvived + 64 * peek population ofCount + oldGarbageAllowed

-- When the old space has doubled, `moveAll low` empties the half that starts there.
let collectOldIfDue = lam population. lam moveAll : Int -> ().
  let team = peek population ofTeam in
  let before = oldBytes team in
  if oldIsDue population then
    -- When little survives it moves straight back, so that only one half is ever large.
    times 2 (lam round.
      if round == 0 || 8 * oldBytes team < before then
        let low = oldRegion team 0 in
        useHalf team (1 - peek team teamHalf);
        moveAll low;
        if oldBytes team > worthReleasing && 8 * oldBytes team >= before
        then release low (halfBytes team) else ()
      else ());
    poke team teamSurvived (oldBytes team)
  else ()

let collectParticlesIfDue = lam population.
  collectOldIfDue population (lam low.
    poke population ofCollecting low;
    share (peek population ofTeam) (addressOf collectBlock) population (blocksOf population) 0)
