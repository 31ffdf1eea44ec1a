-- A chain's two traces: the current one, and the one that a run of the model proposes.
include "./population.mc"
include "./tuning.mc"

-- The rest of a chain's offsets.
let chainPopulation = 72
let chainCurrent = 80
let chainSiteCount = 88
let chainInitial = 96
let chainInitialWeight = 104
let chainWeight = 112
let chainCurrentPrior = 120
let chainStyle = 128
let chainTemperature = 136
let chainScale = 144
let chainTuners = 152
let chainJoint = 160
let chainJointShare = 168
let chainBytes = 176

-- Memory that need not be zero.
let reserveArray = lam team. lam bytes.
  take (peek team teamRequest + abi "request.arrays") (roundUp bytes 64)

let newTrace = lam team. lam bytes.
  let trace = reserve team traceBytes in
  times 2 (lam area.
    let start = reserveArray team bytes in
    poke trace (24 * area) start;
    poke trace (24 * area + 8) start;
    poke trace (24 * area + 16) (start + bytes));
  trace

-- The current state is its population's spare one, and lies in the half that is not in use.
let newChain = lam team. lam start. lam sites. lam style. lam scale.
  let chain = reserve team chainBytes in
  let room = lam. reserve team (abi "context.lanes" * (8 + bytesOf (peek start.model (abi "model.state")))) in
  poke team teamSize 1;
  poke chain chainPopulation (newPopulation team start.model 1 (room ()) (room ()) (room ()));
  poke chain chainSites (reserve team (siteBytes * sites));
  poke chain chainSiteCount sites;
  poke chain chainCurrent (newTrace team (peek team teamRegion / 8));
  poke chain chainProposed (newTrace team (peek team teamRegion / 8));
  poke chain chainInitial start.state;
  pokeFloat chain chainInitialWeight start.weight;
  poke chain chainStyle style;
  pokeFloat chain chainTemperature 1.0;
  pokeFloat chain chainScale scale;
  poke chain chainTuners (reserve team (tunerCount * tunerBytes));
  poke chain chainJoint (reserve team jointBytes);
  chain

let teamOfChain = lam chain. peek (peek chain chainPopulation) ofTeam
let currentState = lam chain. peek (peek chain chainPopulation) ofSpareStates

let lengthOf = lam chain. lam which.
  let trace = peek chain which in
  (peek trace traceEntryCursor - peek trace traceEntries) / entryBytes

let entryAt = lam chain. lam index. peek (peek chain chainCurrent) traceEntries + entryBytes * index

let randomEntry = lam chain.
  entryAt chain (floorfi (uniform () * int2float (lengthOf chain chainCurrent)))

let eachSite = lam chain. lam action : Int -> ().
  times (peek chain chainSiteCount) (lam i. action (peek chain chainSites + siteBytes * i))

let noCut = slli 1 62

-- Runs the model, and gives its log-weight.
let propose = outlined (lam chain. lam cut. lam target. lam redraws.
  let population = peek chain chainPopulation in
  let team = teamOfChain chain in
  let trace = peek chain chainProposed in
  stopIfAsked team;
  useHalf team (peek team teamHalf);
  poke trace traceEntryCursor (peek trace traceEntries);
  poke trace traceItemCursor (peek trace traceItems);
  eachSite chain (lam site.
    poke site siteFirst 0; poke site siteLast 0; poke site siteUnused (peek site siteCurrent));
  setOwn "chain" chain;
  poke chain chainStretch 0;
  poke chain chainCut cut;
  poke chain chainTarget target;
  poke chain chainRedraws (if redraws then 1 else 0);
  poke chain chainReached 0;
  pokeFloat chain chainLogRatio 0.0;
  pokeFloat chain chainPriorWeight 0.0;
  let logWeight = peek population ofLogWeights in
  pokeFloat logWeight 0 (peekFloat chain chainInitialWeight);
  advance population (peek chain chainInitial) (peek population ofInPlace)
    (peek population ofStates) logWeight 1;
  peekFloat logWeight 0)

let adopt = lam chain. lam weight.
  let team = teamOfChain chain in
  swapFields chain chainCurrent chainProposed;
  swapFields (peek chain chainPopulation) ofStates ofSpareStates;
  poke team teamHalf (1 - peek team teamHalf);
  eachSite chain (lam site. poke site siteCurrent (peek site siteFirst));
  pokeFloat chain chainWeight weight;
  pokeFloat chain chainCurrentPrior (peekFloat chain chainPriorWeight)
