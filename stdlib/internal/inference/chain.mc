-- Lightweight Metropolis-Hastings (Wingate et al., 2011): each step changes part of the trace and
-- runs the model again, reusing the other draws.
include "./handles.mc"
include "./starting.mc"

let globalShare = 0.1

-- Fresh draws cancel against their proposal, so the ratio has only the weights and the densities
-- of reused draws. `odds` is the chance of choosing the reverse move, relative to this one's.
let decide = outlined (lam chain. lam weight. lam odds.
  let gain = peekFloat chain chainTemperature * (weight - peekFloat chain chainWeight) in
  let accepted = weight > minusInfinity
    && uniform () < odds * exp (gain + peekFloat chain chainLogRatio) in
  (if accepted then adopt chain weight else ());
  accepted)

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
  let entry = randomEntry chain in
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
    let helps = size > 1 || (size == 1 && lengthOf chain chainCurrent > 8) in
    (if helps == false || window == windows - 1 then () else
     factorCovariance joint;
     let share = 0.6 * int2float size / int2float (lengthOf chain chainCurrent) in
     pokeFloat chain chainJointShare (if share < 0.15 then 0.15 else share));
    if 2 * window < windows then forgetCovariance joint else ())

-- A long trace gets a longer warm-up, as a step changes only one of its draws.
let startChain = outlined (lam chain. lam warmUpSteps. lam cursor.
  runPrologue chain cursor;
  findStart chain;
  let wanted = greater warmUpSteps (200 * lengthOf chain chainCurrent) in
  if warmUpSteps == 0 || peek chain chainSiteCount == 0 then ()
  else warmUp chain (lesser wanted (8 * warmUpSteps)))
