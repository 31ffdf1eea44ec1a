-- Random-walk proposals, and what the warm-up teaches them.
include "./team.mc"
include "./trace.mc"

let uniform = lam. unitOfKey (randomBits ())
let gaussian = lam. sqrt (-2.0 * log (1.0 - uniform ())) * cos (6.283185307179586 * uniform ())

-- Offsets in a tuner, which serves the variables whose addresses hash to it.
let tunerLogScale = 0
let tunerTries = 8
let tunerRedrawRate = 16    -- how often a fresh draw from the prior is accepted
let tunerBytes = 24
let tunerCount = 16384

-- Robbins and Monro's search for the scale at which this share of moves is accepted.
let tuneScale = lam tuner. lam wanted. lam accepted.
  addTo tuner tunerTries 1.0;
  let gain = 2.0 * pow (peekFloat tuner tunerTries) -0.6 in
  addTo tuner tunerLogScale (gain * ((if accepted then 1.0 else 0.0) - wanted))

-- A count moves by at least one.
let offerStep = lam entry. lam scale.
  let step = scale * gaussian () in
  if peek entry entryKind != counted then addTo entry entryOffered step else
  let size = 1 + floorfi (if absf step < 1e18 then absf step else 1e18) in
  poke entry entryOffered (peek entry entryWord + (if uniform () < 0.5 then size else negi size))

let tuneRedraws = lam tuner. lam accepted.
  addTo tuner tunerRedrawRate
    (0.1 * ((if accepted then 1.0 else 0.0) - peekFloat tuner tunerRedrawRate))

-- A variable that the data say little about is better drawn afresh.
let redrawShare = lam tuner.
  let rate = peekFloat tuner tunerRedrawRate in
  if rate < 0.1 then 0.1 else if rate > 0.9 then 0.9 else rate

-- A block moves the first aligned variables together, along their covariance (Haario et al., 2001).
-- It begins with a tuner.
let widestBlock = 32
let jointSize = tunerBytes
let jointSeen = jointSize + 8
let jointEntries = jointSeen + 8
let jointScratch = jointEntries + 8 * widestBlock
let jointMeans = jointScratch + 8 * widestBlock
let jointProducts = jointMeans + 8 * widestBlock
let jointFactor = jointProducts + 8 * widestBlock * widestBlock
let jointBytes = jointFactor + 8 * widestBlock * widestBlock

let cellOf = lam row. lam column. 8 * (widestBlock * row + column)
let jointEntry = lam joint. lam i. peek joint (jointEntries + 8 * i)

let findAligned = lam joint. lam trace.
  recursive let from = lam entry. lam found.
    if found == widestBlock || entry == peek trace traceEntryCursor then found
    else if peek entry entryKind != aligned then from (entry + entryBytes) found
    else poke joint (jointEntries + 8 * found) entry; from (entry + entryBytes) (found + 1)
  in poke joint jointSize (from (peek trace traceEntries) 0)

-- Welford's update, of the lower triangle.
let learnCovariance = lam joint.
  addTo joint jointSeen 1.0;
  let seen = peekFloat joint jointSeen in
  times (peek joint jointSize) (lam i.
    let change = peekFloat (jointEntry joint i) entryWord - peekFloat joint (jointMeans + 8 * i) in
    pokeFloat joint (jointScratch + 8 * i) change;
    addTo joint (jointMeans + 8 * i) (change / seen);
    times (i + 1) (lam j.
      addTo joint (jointProducts + cellOf i j)
        ((1.0 - 1.0 / seen) * change * peekFloat joint (jointScratch + 8 * j))))

let forgetCovariance = lam joint.
  pokeFloat joint jointSeen 0.0;
  times (widestBlock * (widestBlock + 1)) (lam i. pokeFloat joint (jointMeans + 8 * i) 0.0)

-- Cholesky's factor, with floors for directions in which the chain has not yet moved.
let factorCovariance = lam joint.
  let factor = lam i. lam j. peekFloat joint (jointFactor + cellOf i j) in
  pokeFloat joint tunerTries 10.0;
  times (peek joint jointSize) (lam i. times (i + 1) (lam j.
    let covariance = peekFloat joint (jointProducts + cellOf i j) / peekFloat joint jointSeen in
    let rest = loop j covariance (lam rest. lam k. rest - factor i k * factor j k) in
    let least = 1e-8 * covariance + 1e-300 in
    pokeFloat joint (jointFactor + cellOf i j)
      (if j < i then rest / factor j j else sqrt (if rest > least then rest else least))))

let offerJointMove = lam joint.
  let size = peek joint jointSize in
  let scale = 2.38 * exp (peekFloat joint tunerLogScale) / sqrt (int2float size) in
  times size (lam i.
    pokeFloat joint (jointScratch + 8 * i) (scale * gaussian ());
    addTo (jointEntry joint i) entryOffered (loop (i + 1) 0.0 (lam sum. lam j.
      sum + peekFloat joint (jointFactor + cellOf i j) * peekFloat joint (jointScratch + 8 * j))))
