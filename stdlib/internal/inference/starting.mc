-- Finds a chain's first state: any run that has some weight.
include "./moves.mc"

let freshStarts = 20000
let patientStarts = 1000

-- A model with an empty trace varies only by draws that inference does not see, if at all.
let mostStarts = lam length. if length > 0 then 1000000 else 1000

let lastStretch = lam trace : Trace.
  if trace.length == 0 then 0 else (choiceAt trace (trace.length - 1)).stretch

let lives = lam walker : Walker.
  evaluate walker.evaluator walker.proposed;
  walker.hasResults := false;
  walker.proposed.logWeight > minusInfinity

-- A search heeds no weights, and may end among long simulations that a chain would be slow to leave.
let shorten = lam walker : Walker.
  recursive let go = lam failures.
    let length = walker.current.length in
    if failures >= 3 * length then () else
    let proposed = propose walker in
    markForRedraw proposed (choiceAt proposed (randomIndex walker));
    if lives walker && proposed.length < length then adopt walker; go 0 else go (failures + 1)
  in go 0

-- Where runs from the prior keep dying, goes on from the one that came furthest, after taking back
-- some of its last choices. Faults as the alive filter does if no run has any weight.
let findStart = lam walker : Walker.
  recursive let search = lam tries. lam newStretchAt. lam progressAt.
    let reached = walker.current.length in
    let kept =
      if tries < freshStarts then 0
      else greater 0 (reached - floorfi (pow (int2float (2 * reached + 1)) (uniform walker.stream))) in
    -- A drifting sequence is kept whole or not at all.
    recursive let whole = lam kept.
      if kept < reached && (choiceAt walker.current kept).kind == itemKind then whole (kept - 1) else kept
    in
    let proposed = proposeFirst walker (whole kept) in
    let isAlive = lives walker in
    let length = proposed.length in
    let gain = lastStretch proposed - lastStretch walker.current in
    -- Length counts only as a last resort: a longer simulation is seldom a likelier one.
    let climbs = gain == 0 && length >= reached && tries - newStretchAt > patientStarts in
    let isDeadEnd = tries >= freshStarts && tries - progressAt > patientStarts in
    if isAlive then adopt walker; (if tries > freshStarts then shorten walker else ())
    else if tries >= mostStarts (greater reached length)
    then raise (abi "fault.retries") walker.evaluator.diedAt tries 0 0
    else
      (if gain > 0 || climbs || isDeadEnd then adopt walker else ());
      search (tries + 1) (if gain > 0 then tries else newStretchAt)
        (if gain > 0 || (climbs && length > reached) || isDeadEnd || tries < freshStarts then tries
         else progressAt)
  in search 1 freshStarts 0
