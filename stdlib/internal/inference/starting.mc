-- Finds a chain's first state: any run that has some weight.
include "./proposal.mc"

let freshStarts = 20000
let patientStarts = 1000

-- A model with an empty trace varies only by draws that inference does not see, if at all.
let mostStarts = lam length. if length > 0 then 1000000 else 1000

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

let lastStretch = lam chain. lam which.
  if lengthOf chain which == 0 then 0
  else peek (peek (peek chain which) traceEntryCursor - entryBytes) entryStretch

-- A search heeds no weights, and may end among long simulations that a chain would be slow to leave.
let shorten = lam chain.
  recursive let go = lam failures.
    let length = lengthOf chain chainCurrent in
    if failures >= 3 * length then () else
    let weight = propose chain noCut (randomEntry chain) true in
    if weight > minusInfinity && lengthOf chain chainProposed < length
    then adopt chain weight; go 0
    else go (failures + 1)
  in go 0

-- Where runs from the prior keep dying, goes on from the one that came furthest, after taking back
-- some of its last draws. Faults as the alive filter does if no run has any weight.
let findStart = lam chain.
  recursive let search = lam tries. lam newStretchAt. lam progressAt.
    let reached = lengthOf chain chainCurrent in
    let kept =
      if tries < freshStarts then 0
      else greater 0 (reached - floorfi (pow (int2float (2 * reached + 1)) (uniform ()))) in
    let weight = propose chain (entryAt chain kept) 0 false in
    let length = lengthOf chain chainProposed in
    let gain = lastStretch chain chainProposed - lastStretch chain chainCurrent in
    -- Length counts only as a last resort: a longer simulation is seldom a likelier one.
    let climbs = gain == 0 && length >= reached && tries - newStretchAt > patientStarts in
    let isDeadEnd = tries >= freshStarts && tries - progressAt > patientStarts in
    if weight > minusInfinity
    then adopt chain weight; (if tries > freshStarts then shorten chain else ())
    else if tries >= mostStarts (greater reached length) then giveUp tries
    else
      (if gain > 0 || climbs || isDeadEnd then adopt chain weight else ());
      search (tries + 1) (if gain > 0 then tries else newStretchAt)
        (if gain > 0 || (climbs && length > reached) || isDeadEnd || tries < freshStarts then tries
         else progressAt)
  in search 1 freshStarts 0
