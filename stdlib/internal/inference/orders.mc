-- What Python asks for in each job, and after a blank line what it gets back.
include "./schedules.mc"
include "./trace.mc"

-- What a filter found at one checkpoint.
type Checkpoint = Struct {place : Int, ess : Float, increment : Float, survivors : Int}

type FilterOrder = Struct {
  particles : Int, threshold : Float, isAlive : Bool,
  states : Int, spareStates : Int, logWeights : Array Float,

  logZ : Float, ess : Float,
  samples : Int,  -- whichever of the two arrays of states has the last
  history : Array Checkpoint, historyLength : Int, diedAt : Int
}

-- The first part of every order that evaluates traces.
type Sampling = Struct {
  particles : Int, threshold : Float,  -- of the filter inside; 0 particles if there is none
  samples : Int, kept : Int,           -- where results go, if anywhere, and how many for each trace
  traces : Int, traceRoom : Int,       -- likewise for traces, each with room for so many choices

  evaluations : Int, statements : Int, diedAt : Int
}

-- Evaluates each trace. One that has no choices is drawn from the prior.
type BatchOrder = Struct {
  sampling : Inline Sampling, count : Int,
  -- Whether the traces are edits of earlier runs. If not, they give just kinds and values, in order.
  areEdits : Bool,
  leastPriors : Array Float  -- below its log prior here, a trace's filter is not run
}

type ChainOrder = Struct {
  sampling : Inline Sampling, steps : Int,
  start : Trace, stage : Stage,  -- to go on from, if they are not null

  accepted : Int
}

-- Follows the schedule if it is given one. Otherwise it is a pilot, and makes one.
type TemperingOrder = Struct {
  sampling : Inline Sampling, chains : Int, samplesPerChain : Int,
  effort : Float,  -- how many times a chain is to renew its state at each stage
  mostSteps : Int,  -- of a chain at one stage, or between two samples
  -- A pilot may temper under a flattened prior. It then gives samples but no Z, and since it tries
  -- wild values, it limits each run.
  flattening : Float, mostStatements : Int,
  usesGradient : Bool,  -- whether a pilot gives its stages Hamiltonian moves
  schedule : Stage, scheduleBytes : Int,
  -- A trace for each chain, like those of `sampling`; or 0 to draw from the prior. With a schedule
  -- they are samples of the posterior. A pilot's are of the prior, and each stays in its stratum.
  starts : Int, switches : Array Int, switchCount : Int,

  stages : Int, lastStage : Stage,
  steps : Int, accepted : Int,  -- in sampling the posterior
  logZ : Float,
  logZByJump : Float,  -- the highest estimate made in one jump from a state of some stage
  leastEss : Float     -- of the chains, over the stages
}

-- What came of one step of NUTS; see `nuts.mc`.
type Transition = Struct {divergence : Int, leapfrogs : Int, acceptance : Float}

type WarmUp = Struct {
  longestWindow : Int,  -- about a third of all its steps
  descents : Int,       -- from the prior, at most; with none it starts from a given trace
  mayHold : Bool,       -- whether a run may make choices that are not coordinates
  isFlattened : Bool,   -- whether it descends under a flattened prior
  redraws : Int         -- from the prior, between its steps
}

-- A chain of NUTS, from a trace if it is given one. It warms up, unless it is also given a geometry.
-- It may then start from one of some annealed samples, and anneal back from `returns` of its
-- steps. `logWeights` gets the log-weights of the first, and then the estimates of log Z by the second.
type NutsOrder = Struct {
  sampling : Inline Sampling, steps : Int, warmUp : Inline WarmUp,
  start : Trace, geometry : Int, annealed : Int, returns : Int, levels : Int,
  transitions : Array Transition, logWeights : Array Float,

  geometryBytes : Int
}

-- Differentiates at some points. Each row of `numbers` has one, and gets its gradient and log density.
type GradientsOrder = Struct {
  sampling : Inline Sampling, held : Trace, count : Int, numbers : Array Float,
  precision : Float,  -- of every pseudo-observation
  areValues : Bool    -- whether the points are choices' values, to be replaced by their positions
}
