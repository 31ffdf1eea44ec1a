-- A model's draws under MCMC, which go through the trace of `internal/driver/trace.mc`.
include "../../bool.mc"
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

-- There is no chain before the model begins, or while its trace is suspended.
let suspendTrace = lam. let chain = own "chain" in setOwn "chain" 0; chain
let resumeTrace = lam chain. setOwn "chain" chain
let whileTracing = lam action. let chain = own "chain" in if chain == 0 then () else action chain

let traced = lam site. lam kind. lam form. lam draw. lam logDensity.
  let chain = own "chain" in
  let entry = if chain == 0 then 0 else nextEntry chain site kind in
  let earlier = if chain == 0 then 0 else peek entry entryEarlier in
  let value = if earlier == 0 then draw () else form.load (peek earlier entryOffered) in
  (if chain == 0 then () else settleEntry chain entry (form.store value) (logDensity value));
  value

let tracedChoices = lam site. lam isAligned. {
  real = traced site (if isAligned then aligned else continuous) asFloat,
  count = traced site counted asInt,
  label = traced site unordered asInt
}

let beginStretch = lam. whileTracing (lam chain. poke chain chainStretch (peek chain chainStretch + 1))

let notePrior = lam logDensity. whileTracing (lam chain. addTo chain chainPriorWeight logDensity)

-- `assumeDrift`. Whether kernels are used, and the site's number, are filled in later.
external usesKernels : () -> Bool
external driftSite : () -> Int
external drawUnseen : all a. Dist a -> a

let assumeWithKernel = lam form. lam prior. lam kernel.
  if not (usesKernels ()) then assume prior else
  let chain = own "chain" in
  let site = driftSite () in
  let entry = if chain == 0 then 0 else nextEntry chain site drifting in
  let earlier = if chain == 0 then 0 else peek entry entryEarlier in
  let before = if earlier == 0 then drawUnseen prior else form.load (peek earlier entryWord) in
  let settled = lam value.
    let logDensity = logObserve prior value in
    settleEntry chain entry (form.store value) logDensity;
    addTo chain chainPriorWeight logDensity;
    value in
  -- Only some runs call the kernel, so what it draws is no part of the trace.
  let kernelAt = lam value. suspendTrace (); let step = kernel value in resumeTrace chain; step in
  if chain == 0 then before
  else if earlier == 0 || earlier != peek chain chainTarget then settled before
  else
    let forward = kernelAt before in
    let value = settled (drawUnseen forward) in
    addTo chain chainLogRatio (logObserve (kernelAt value) before - logObserve forward value);
    value
