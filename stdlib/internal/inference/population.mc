-- A filter's particles, in fixed blocks, and the history of its checkpoints.
include "../driver/particles.mc"
include "./orders.mc"
include "./resampling.mc"

type Population = Struct {
  team : Team, runner : Runner, weights : Weights,
  states : Int, spareStates : Int,
  scratch : Array Int,      -- for each thread, room for one block's ancestors
  key : Int,                -- of this step's streams
  origin : Int,             -- where this step's particles come from
  history : Array Checkpoint, historyRoom : Int,  -- later checkpoints are only counted
  checkpoints : Int,
  collecting : Int,         -- the start of the half being emptied
  diedAt : Int
}

let fromPrefix = 0
let fromThemselves = 1
let fromAncestors = 2

let stateBytes = lam population : Population. bytesOf population.runner.model.state
let stateAt = lam population : Population. lam i. population.states + i * stateBytes population

let scratchWords = lam weights : Weights. weights.blockSize + 8
let scratchOf = lam population : Population.
  itemsFrom population.scratch (scratchWords population.weights * (own ()).thread)

-- The arrays have room for `count` particles and one block more.
let newPopulation = lam team : Team. lam model. lam count. lam states. lam spareStates. lam logWeights.
  let population : Population = newStruct team "Population" in
  population.team := team;
  population.weights := newWeights team count logWeights;
  population.runner := newRunner team model population.weights.blockSize;
  population.runner.common := reserve team (2 * abi "context.lanes" * stateBytes population);
  population.states := states;
  population.spareStates := spareStates;
  population.scratch := newArray team "Int" (scratchWords population.weights * team.size);
  population

-- One whose arrays are in the team's own memory.
let temporaryPopulation = outlined (lam team : Team. lam model : Model. lam count.
  (if count > slli 1 40 then outOfMemory () else ());
  let room = count + blockSizeFor count in
  let states = lam. reserveLarge team (bytesOf model.state * room) in
  newPopulation team model count (states ()) (states ()) (newLargeArray team "Float" room))

let swapStates = lam population : Population.
  let states = population.states in
  population.states := population.spareStates;
  population.spareStates := states

-- Sums up a block that this thread has just advanced.
let finishBlock = lam population : Population. lam block.
  let weights = population.weights in
  -- Without checkpoints nothing reads the weights, and scratch is cheaper than fresh memory.
  summariseBlock weights block
    (if population.runner.model.resamples then nextWeightsOf weights block
     else arrayAt "Float" (address (scratchOf population)));
  let summary = at weights.blocks block in
  summary.running := (own ()).running;
  summary.checkpoint := (own ()).checkpoint;
  summary.diedAt := (own ()).diedAt

let recordCheckpoint = lam population : Population. lam place. lam ess. lam increment.
  noteProgress population.team;
  (if population.checkpoints < population.historyRoom then
     let entry = at population.history population.checkpoints in
     entry.place := place; entry.ess := ess; entry.increment := increment;
     entry.survivors := population.weights.count
   else ());
  population.checkpoints := population.checkpoints + 1

let eachLivingState = lam population : Population. lam block. lam action : Int -> ().
  match spanOf population.weights block with (first, count) in
  times count (lam i.
    if at population.weights.logs (first + i) > minusInfinity
    then action (stateAt population (first + i)) else ())

let collectBlock = lam population : Population. lam block.
  let low = population.collecting in
  eachLivingState population block (lam state.
    copyReached racing low (low + halfBytes population.team) (oldCursor ()) state
      population.runner.model.state 1)

let collectParticlesIfDue = lam population : Population.
  collectOldIfDue population.team population.weights.count (lam low.
    population.collecting := low;
    share population.team "Population" collectBlock population (blocksOf population.weights) 0)

-- Moves what the living particles reach out of the team's memory.
let exportLiving = lam population : Population. lam cursor.
  let team = population.team in
  let descriptor = population.runner.model.state in
  if hasPointers descriptor then
    times (blocksOf population.weights) (lam block.
      stopIfAsked team;
      eachLivingState population block (lam state.
        copyReached moving (address team) (address team + team.request.memoryBytes) cursor state
          descriptor 1))
  else ()

-- Copies `kept` equally weighted states to `target`.
let keepSamples = lam population : Population. lam key. lam target. lam kept.
  let weights = population.weights in
  let ancestors : Array Int = newLargeArray population.team "Int" (weights.count + 1) in
  summariseAll weights;
  chooseAllAncestors weights key ancestors;
  let offset = floorfi (unitOfKey (subkey key 0) * int2float weights.count) in
  let bytes = stateBytes population in
  times kept (lam i.
    let chosen = at ancestors ((i * weights.count + offset) / kept) in
    copyBytes (target + i * bytes) (stateAt population chosen) bytes)
