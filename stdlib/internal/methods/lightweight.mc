-- A model's draws under MCMC, which go through the trace of `internal/driver/trace.mc`.
include "../distributions/empirical.mc"
include "../driver/trace.mc"

-- How values of each type are kept in an entry's word.
let asInt = {store = lam x : Int. x, load = lam word : Int. word}
let asBool = {store = lam x. if x then 1 else 0, load = lam word. word != 0}
let asFloat = {store = floatBits, load = bitsFloat}

let asSequence = lam item. {
  store = lam xs.
    let start = take (peek (own "chain") chainProposed + traceItemCursor) (8 + 8 * length xs) in
    poke start 0 (length xs);
    iteri (lam i. lam x. poke start (8 + 8 * i) (item.store x)) xs;
    start,
  load = lam start. create (peek start 0) (lam i. item.load (peek start (8 + 8 * i)))
}
let asInts = {store = lam xs. (asSequence asInt).store xs, load = lam at. (asSequence asInt).load at}
let asFloats =
  {store = lam xs. (asSequence asFloat).store xs, load = lam at. (asSequence asFloat).load at}

let traced = lam site. lam kind. lam form. lam draw. lam logDensity.
  let entry = nextEntry site kind in
  let earlier = peek entry entryEarlier in
  let value = if earlier == 0 then draw () else form.load (peek earlier entryOffered) in
  settleEntry entry (form.store value) (logDensity value);
  value

let tracedCoordinate = lam site. lam isAligned. lam draw. lam logDensity.
  traced site (if isAligned then aligned else continuous) asFloat draw logDensity

let tracedValue = lam site. lam form. lam draw. lam logDensity.
  traced site discrete form draw logDensity

let tracedEmpirical = lam site. lam samples. lam below. lam. lam.
  let chance = lam i.
    if i < length samples then (itemAt below (i + 1) - itemAt below i) / itemAt below (length samples)
    else 0.0 in
  (itemAt samples (tracedValue site asInt (lam. drawPlace below) (lam i. log (chance i)))).1

let beginStretch = lam. poke (own "chain") chainStretch (peek (own "chain") chainStretch + 1)

let notePrior = lam logDensity. addTo (own "chain") chainPriorWeight logDensity

-- `assumeDrift`. Whether kernels are used, and the site's number, are filled in later.
external usesKernels : () -> Bool
external driftSite : () -> Int
external drawUnseen : all a. Dist a -> a

let assumeWithKernel = lam form. lam prior. lam kernel.
  if not (usesKernels ()) then assume prior else
  let entry = nextEntry (driftSite ()) drifting in
  let earlier = peek entry entryEarlier in
  let before = if earlier == 0 then drawUnseen prior else form.load (peek earlier entryWord) in
  let moves = earlier != 0 && earlier == peek (own "chain") chainTarget in
  let value = if moves then drawUnseen (kernel before) else before in
  let logDensity = logObserve prior value in
  settleEntry entry (form.store value) logDensity;
  notePrior logDensity;
  (if moves then
     addTo (own "chain") chainLogRatio
       (logObserve (kernel value) before - logObserve (kernel before) value)
   else ());
  value
