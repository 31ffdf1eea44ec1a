-- Lightweight Metropolis-Hastings (Wingate et al., 2011): each step changes part of the trace and
-- runs the model again, reusing the other draws.
include "./handles.mc"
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

let globalShare = 0.1

let freshStarts = 1000

-- A model with an empty trace varies only by draws that inference does not see, if at all.
let mostStarts = lam length. if length > 0 then 1000000 else 1000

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

let eachSite = lam chain. lam action : Int -> ().
  times (peek chain chainSiteCount) (lam i. action (peek chain chainSites + siteBytes * i))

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

-- Fresh draws cancel against their proposal, so the ratio has only the weights and the densities
-- of reused draws. `odds` is the chance of choosing the reverse move, relative to this one's.
let decide = outlined (lam chain. lam weight. lam odds.
  let gain = peekFloat chain chainTemperature * (weight - peekFloat chain chainWeight) in
  let accepted = weight > minusInfinity
    && uniform () < odds * exp (gain + peekFloat chain chainLogRatio) in
  (if accepted then adopt chain weight else ());
  accepted)

let noCut = slli 1 62
let withdrawOffer = lam entry. poke entry entryOffered (peek entry entryWord)

let moveAll = lam chain. decide chain (propose chain 0 0 false) 1.0

let moveJointly = lam chain. lam isTuning.
  let joint = peek chain chainJoint in
  findAligned joint (peek chain chainCurrent);
  offerJointMove joint;
  let accepted = decide chain (propose chain noCut 0 false) 1.0 in
  times (peek joint jointSize) (lam i. withdrawOffer (jointEntry joint i));
  (if isTuning then tuneScale joint 0.28 accepted else ());
  accepted

let moveOne = lam chain. lam isTuning.
  let count = lengthOf chain chainCurrent in
  if count == 0 then
    let weight = propose chain 0 0 false in
    decide chain weight (if lengthOf chain chainProposed == 0 then 1.0 else 0.0)
  else
  let entry = entryAt chain (floorfi (uniform () * int2float count)) in
  let cuts = peek chain chainStyle == redrawsRest in
  let kind = if cuts then unordered else peek entry entryKind in
  let tuner = peek chain chainTuners + tunerBytes * andi (peek entry entryAddress) (tunerCount - 1) in
  let walks = kind >= counted && uniform () >= redrawShare tuner in
  (if walks then offerStep entry (peekFloat chain chainScale * exp (peekFloat tuner tunerLogScale))
   else ());
  let weight = propose chain (if cuts then entry else noCut) entry (walks == false && kind != drifting) in
  withdrawOffer entry;
  let accepted = decide chain weight
    (int2float (peek chain chainReached * count) / int2float (greater 1 (lengthOf chain chainProposed))) in
  (if isTuning == false || kind < counted then ()
   else if walks then tuneScale tuner 0.44 accepted
   else tuneRedraws tuner accepted);
  accepted

-- Whether the move was accepted.
let stepChain = outlined (lam chain. lam isTuning.
  let style = peek chain chainStyle in
  let choice = uniform () in
  if style == redrawsAll || (style == redrawsOne && choice < globalShare) then moveAll chain
  else if choice < globalShare + peekFloat chain chainJointShare && style == redrawsOne
  then moveJointly chain isTuning
  else moveOne chain isTuning)

let windows = 10

-- The first windows are still on their way from the start, and the last tunes only the scales.
let warmUp = lam chain. lam steps.
  let joint = peek chain chainJoint in
  times windows (lam window.
    times (steps / windows) (lam.
      stepChain chain true;
      findAligned joint (peek chain chainCurrent);
      learnCovariance joint);
    let size = peek joint jointSize in
    (if size < 2 || window == windows - 1 then () else
     factorCovariance joint;
     let share = 0.6 * int2float size / int2float (lengthOf chain chainCurrent) in
     pokeFloat chain chainJointShare (if share < 0.15 then 0.15 else share));
    if 2 * window < windows then forgetCovariance joint else ())

let giveUp = lam tries. raise (abi "fault.retries") (own "diedAt") tries 0 0

-- Runs the model to its one checkpoint, which precedes its draws. What that leaves moves to
-- `cursor`, and must stay there for as long as the chain runs.
let runPrologue = lam chain. lam cursor.
  let population = peek chain chainPopulation in
  let weight = propose chain 0 0 false in
  (if weight == minusInfinity then giveUp 1 else ());
  pokeFloat chain chainInitialWeight weight;
  copyBytes (peek chain chainInitial) (peek population ofStates) (stateBytes population);
  copyReached moving (own "oldLow") (own "oldHigh") cursor (peek chain chainInitial)
    (modelHas population "state") 1;
  setOwn "nursery" (own "top")

-- Where runs from the prior keep dying, goes on from the one that came furthest, after taking back
-- some of its last draws. Faults as the alive filter does if no run has any weight.
let findStart = lam chain.
  recursive let search = lam tries.
    let reached = lengthOf chain chainCurrent in
    let kept =
      if tries < freshStarts then 0
      else greater 0 (reached - floorfi (pow (int2float (2 * reached + 1)) (uniform ()))) in
    let weight = propose chain (entryAt chain kept) 0 false in
    let length = lengthOf chain chainProposed in
    if weight > minusInfinity then adopt chain weight
    else if tries >= mostStarts (greater reached length) then giveUp tries
    else
      -- The furthest run may be a dead end.
      (if length >= reached || tries % freshStarts == 0 then adopt chain weight else ());
      search (tries + 1)
  in search 1

let startChain = outlined (lam chain. lam warmUpSteps. lam cursor.
  runPrologue chain cursor;
  findStart chain;
  if warmUpSteps > 0 then warmUp chain warmUpSteps else ())
