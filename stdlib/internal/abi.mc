-- The structs that compiled models, the driver and the Python engine share.
include "./structs.mc"

-- Free memory: the next free byte, and the limit.
type Cursor = Struct {next : Int, limit : Int}

-- What each thread has to itself. It is the first argument of every native function.
type Context = Struct {
  top : Int, limit : Int,           -- the cursor of the bump allocator
  stackLimit : Int,
  weight : Float,
  random0 : Int, random1 : Int, random2 : Int, random3 : Int,
  globals : Int, externals : Int, fresh : Int,
  weighing : Int,                   -- how many `weighed` blocks are open
  particle : Int, running : Int, checkpoint : Int, diedAt : Int,
  outBuffer : Int, outStart : Int,  -- where calls that make a sequence leave it
  jump : Int, fault : Int, faultPlace : Int, faultA : Int, faultB : Int, faultC : Int,
  nursery : Int, host : Int,
  -- The driver's services to models.
  collect : Int, evacuate : Int, extend : Int, touch : Int, publish : Int, reseed : Int, tally : Int,
  stackFloor : Int,
  oldTop : Int, oldLimit : Int, oldLow : Int, oldHigh : Int,
  log : Int, logTop : Int, logLimit : Int,
  work : Int, workLimit : Int, cloneTable : Int, cloneLimit : Int,
  allocated : Int, shelvedNursery : Int, shelvedLimit : Int,
  tallies : Int, talliesLimit : Int, runLow : Int, runHigh : Int,
  sourceShift : Int, targetShift : Int,
  team : Int, thread : Int, pthread : Int,
  openRun : Int, useRun : Int, closeRun : Int, defaultRuns : Int,  -- for `infer`
  idle : Int,                       -- the request of a team that this thread may borrow
  tracer : Int,                     -- see `inference/trace.mc`
  gradientRun : Int, tape : Int, columnLength : Int, isLocating : Bool,  -- see `inference/tape.mc`
  isFarFetched : Bool,              -- whether the run is a proposal whose faults do not count
  statements : Int,                 -- about how many a traced model has run; see `backend/work.py`
  mostStatements : Int,             -- beyond which it faults, unless this is 0
  isCrowded : Bool, isFiltered : Bool,  -- see `machine.mc`
  prefixRandom : Int,               -- `random0` before a step of the common prefix, or else 0
  overflows : Int, overflowedAt : Int,  -- how many runs overflow has ended, and a place where
  store : Int, generation : Int     -- see `store.mc`
}

-- What precedes the items of a sequence.
type BufferHeader = Struct {
  forward : Int, capacity : Int, low : Int, high : Int, spare : Int, memo : Int
}

-- Describes a type to the collector. Its slots follow it, one for each word that may be a pointer.
type Descriptor = Struct {words : Int, reachesCell : Bool, slots : Int}
-- `target` is a descriptor, or for a union an array of their addresses by tag.
type Slot = Struct {kind : Int, offset : Int, target : Int, reachesCell : Bool}

-- What a model exports. Its `advance from ancestors to logWeights count` runs particles to their
-- next checkpoint, and counts in the context's `running` those that have not finished.
type Model = Struct {
  advance : Int, state : Descriptor, hasEffects : Bool, resamples : Bool, lanes : Int
}

-- What the engine gives the driver, whatever the job. `inference/orders.mc` has the rest.
type Request = Struct {
  job : Int, order : Int, seed : Int, run : Int, threads : Int,
  setup : Int, globalWords : Int, stateWords : Int, sites : Int, externals : Int, host : Int,
  contexts : Int, memory : Int, memoryBytes : Int, regionBytes : Int, stackBytes : Int,
  arraysStart : Int, arrays : Int, arraysLimit : Int,
  export : Int, exportBytes : Int, exported : Int,
  stop : Int, progress : Int,
  moreMemory : Int, innerThreads : Int, nextIdle : Int, defaultRuns : Int  -- for runs inside the run
}
