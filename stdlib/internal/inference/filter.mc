-- The particle filter. With no checkpoints it is likelihood weighting.
include "./alive.mc"
include "./prefix.mc"

-- A filter between two steps. It can be left there and taken up again.
type Filter = Struct {
  population : Population, key : Int,
  threshold : Float,    -- it resamples when the ESS is at most this share of the particles
  isAlive : Bool,       -- the alive filter resamples at every step
  steps : Int, isOver : Bool, ess : Float,
  logZBefore : Float,   -- of the steps up to the last resampling
  logZSince : Float,    -- of those since
  lastTook : Int        -- nanoseconds, by which the pool decides whether to wake its threads
}

let logZOf = lam filter : Filter. filter.logZBefore + filter.logZSince

-- Resamples a block if that is due, runs it to its next checkpoint, and sums its weights.
let propagateBlock = lam population : Population. lam block.
  let thread = own () in
  let weights = population.weights in
  let runner = population.runner in
  stopIfAsked population.team;
  match spanOf weights block with (first, count) in
  let states = stateAt population first in
  let logWeights = itemsFrom weights.logs first in
  let origin = population.origin in
  let ancestors =
    if origin != fromThemselves then scratchOf population
    else if inLanes runner.model then arrayAt "Int" 0
    else runner.inPlace in
  (if origin == fromAncestors then chooseAncestors weights population.key block ancestors
   else if origin == fromPrefix then times count (lam i. put ancestors i 0)
   else ());
  (if origin != fromThemselves then times count (lam i. put logWeights i 0.0) else ());
  let source =
    if origin == fromPrefix then runner.common
    else if origin == fromAncestors then population.spareStates
    else if inLanes runner.model then population.spareStates + first * stateBytes population
    else states in
  setBlockSizes (if origin == fromPrefix then 1 else weights.blockSize) weights.blockSize;
  startStreams runner.model (subkey population.key block);
  thread.running := 0; thread.checkpoint := 0; thread.diedAt := 0;
  advance runner source ancestors states logWeights count;
  finishBlock population block

let propagate = lam filter : Filter.
  let population = filter.population in
  let blocks = blocksOf population.weights in
  population.key := subkey filter.key filter.steps;
  filter.steps := filter.steps + 1;
  (if population.origin == fromThemselves then () else startGeneration population.runner);
  (if population.origin == fromAncestors || inLanes population.runner.model
   then swapStates population else ());
  let started = nanoseconds () in
  (if filter.isAlive
   then share population.team "Population" fillAlive population (blocks + 1) filter.lastTook
   else share population.team "Population" propagateBlock population blocks filter.lastTook);
  filter.lastTook := nanoseconds () - started

-- Takes the step's weights into Z and the ESS, and records them if it ended at a checkpoint.
let reweight = lam filter : Filter.
  let population = filter.population in
  let weights = population.weights in
  match summarise weights with {logMean = logMean, ess = ess} in
  let logMean = if filter.isAlive then logMean + logShareAlive weights else logMean in
  (if population.origin == fromAncestors && !filter.isAlive &&
      population.checkpoints < population.historyRoom
   then (at population.history (population.checkpoints - 1)).survivors := countParents weights
   else ());
  filter.isOver := sumOverBlocks weights (lam block. block.running) == 0;
  (if filter.isOver then population.diedAt := fromAnyBlock weights (lam block. block.diedAt)
   else recordCheckpoint population (fromAnyBlock weights (lam block. block.checkpoint)) ess
     (logMean - filter.logZSince));
  filter.ess := ess;
  filter.logZSince := logMean

let killBlock = lam population : Population. lam block.
  match spanOf population.weights block with (first, count) in
  times count (lam i. put population.weights.logs (first + i) minusInfinity)

let reviveParents = lam population : Population. lam block.
  let ancestors = scratchOf population in
  chooseAncestors population.weights population.key block ancestors;
  times (spanOf population.weights block).1 (lam i. put population.weights.logs (at ancestors i) 0.0)

-- Spares the collector the particles that the next step will not choose.
let killChildless = lam filter : Filter.
  let population = filter.population in
  population.key := subkey filter.key filter.steps;
  share population.team "Population" killBlock population (blocksOf population.weights) 0;
  share population.team "Population" reviveParents population (blocksOf population.weights) 0

-- The next step does the resampling, block by block.
let decideOnResampling = lam filter : Filter.
  let population = filter.population in
  let count = population.weights.count in
  if filter.isAlive || filter.ess <= filter.threshold * int2float count * 1.000000001 then
    population.origin := fromAncestors;
    filter.logZBefore := logZOf filter;
    filter.logZSince := 0.0;
    if !filter.isAlive && oldIsDue population.team count then killChildless filter else ()
  else population.origin := fromThemselves

let stepFilter = lam filter : Filter.
  propagate filter;
  reweight filter;
  if filter.isOver then () else
  decideOnResampling filter;
  collectParticlesIfDue filter.population

let startFilter = lam population : Population. lam start. lam key. lam threshold. lam isAlive.
  let team = population.team in
  let count = population.weights.count in
  let filter : Filter = newStruct team "Filter" in
  filter.population := population; filter.key := key;
  filter.threshold := threshold; filter.isAlive := isAlive;
  useHalf team 0;
  team.survived := 0;
  filter.logZBefore := runPrefix population start;
  population.origin := fromPrefix;
  population.runner.isCrowded := count > 1;
  population.runner.isFiltered := count > 1 && (threshold > 0.0 || isAlive);
  (if filter.logZBefore == minusInfinity then
     times count (lam i. put population.weights.logs i minusInfinity);
     population.diedAt := (own ()).diedAt;
     filter.isOver := true
   else ());
  filter

let runFilter : Population -> Start -> Int -> Float -> Bool -> Filter =
  outlined (lam population. lam start. lam key. lam threshold. lam isAlive.
    let filter = startFilter population start key threshold isAlive in
    recursive let go = lam. if filter.isOver then () else stepFilter filter; go () in
    go ();
    filter)

let longestHistory = 4000000

let filterJob = lam team : Team. lam order : FilterOrder. lam key.
  let request = team.request in
  let start = setUp team (subkey key 0) in
  let population =
    newPopulation team start.model order.particles order.states order.spareStates order.logWeights in
  population.history := newArray team "Checkpoint" longestHistory;
  population.historyRoom := longestHistory;
  let filter = runFilter population start (subkey key 1) order.threshold order.isAlive in
  let cursor = at (exportCursors team) 0 in
  cursor.limit := request.export + request.exportBytes;
  (if request.exportBytes > 0 then exportLiving population cursor else ());
  request.exported := cursor.next - request.export;
  order.samples := population.states;
  order.logZ := logZOf filter;
  order.ess := filter.ess;
  order.history := population.history;
  order.historyLength := lesser population.checkpoints longestHistory;
  order.diedAt := population.diedAt
