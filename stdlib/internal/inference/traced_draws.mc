-- The model's side of `evaluate`: `corepl/passes/tracing.py` sends draws through these.
include "../driver/streams.mc"
include "./trace.mc"

-- How values of each type are kept in a choice's word.
let asInt = {store = lam x : Int. x, load = lam word : Int. word}
let asBool = {store = lam x. if x then 1 else 0, load = lam word. word != 0}
let asFloat = {store = floatBits, load = bitsFloat}

-- There is no tracer before the model begins, in a filter's particles, or while it is suspended.
let suspendTrace = lam. let tracer = (own ()).tracer in (own ()).tracer := 0; tracer
let resumeTrace = lam tracer. (own ()).tracer := tracer
let whileTracing = lam action : Tracer -> ().
  let tracer = ownTracer () in if isNull tracer then () else action tracer

-- What included files drew came from a stream that all runs share.
let beginParameters = lam. whileTracing (lam tracer. startStream tracer.trace.key; ())

let wantsWeights = lam. let tracer = ownTracer () in isNull tracer || !tracer.skipsWeights

let passStep = lam tracer : Tracer. tracer.trace.reach := tracer.trace.reach + 1
let passConstraint = lam. whileTracing (lam tracer. stopIfDead (); passStep tracer)
let beginStretch = lam. whileTracing (lam tracer.
  stopIfDead (); passStep tracer; tracer.stretch := tracer.stretch + 1)

let notePrior = lam logDensity. whileTracing (lam tracer.
  tracer.trace.shownPrior := tracer.trace.shownPrior + logDensity)

let traced = lam site. lam isAligned. lam kind. lam form. lam draw. lam logDensity.
  let tracer = ownTracer () in
  let choice = if isNull tracer then structAt "Choice" 0 else nextChoice tracer site kind in
  let wasFresh = isNull tracer || isFresh tracer choice in
  let value = if wasFresh then draw () else form.load choice.word in
  (if isNull tracer then () else
   settleChoice tracer choice wasFresh (form.store value) (logDensity value);
   if isAligned then passStep tracer else ());
  value

-- `choose.located`, for a sampler that has no use for the location and scale.
let unlocated = lam real. lam location. lam scale. lam draw. lam logDensity.
  real draw (lam u : Float.
    let density = logDensity location scale u in if density > minusInfinity then density else minusInfinity)

-- What a family's `fromChoices` takes.
let tracedChoices = lam site. lam isAligned.
  let real = traced site isAligned (if isAligned then alignedKind else realKind) asFloat in
  {real = real, located = unlocated real, count = traced site isAligned countKind asInt,
   label = traced site isAligned labelKind asInt}

-- `assumeDrift` keeps a whole value in one choice. A sequence's is its length, and its items follow.
let asScalar = lam form. {
  find = nextChoice,
  store = lam tracer : Tracer. form.store,
  load = lam tracer : Tracer. form.load
}

let asSequence = lam item. {
  find = lam tracer. lam site. lam kind. stopIfDead (); choiceOutOfStep tracer site kind,
  store = lam tracer : Tracer. lam xs.
    let site = (choiceAt tracer.trace (tracer.made - 1)).site in
    let last = at tracer.sites site in
    iter (lam x.
      let choice = appendChoice tracer site itemKind in
      choice.address := last.lastAddress;
      choice.word := item.store x;
      addToDigest tracer.trace choice.word) xs;
    length xs,
  load = lam tracer : Tracer. lam count.
    create count (lam i. item.load (at tracer.aside (tracer.matched + 1 + i)).word)
}

let driftingInt = lam. asScalar asInt
let driftingBool = lam. asScalar asBool
let driftingFloat = lam. asScalar asFloat
let driftingInts = lam. asSequence asInt
let driftingFloats = lam. asSequence asFloat

-- Whether kernels are used, and the site's number, are filled in later.
external usesKernels : () -> Bool
external driftSite : () -> Int
external drawUnseen : all a. Dist a -> a

let assumeWithKernel = lam formOf. lam prior. lam kernel.
  if !(usesKernels ()) then assume prior else
  let form = formOf () in
  let tracer = ownTracer () in
  let site = driftSite () in
  let drifts = !(isNull tracer) && tracer.made == tracer.driftAt in
  let choice : Choice =
    if isNull tracer then structAt "Choice" 0 else form.find tracer site driftingKind in
  let wasFresh = isNull tracer || isFresh tracer choice in
  let before = if wasFresh then drawUnseen prior else form.load tracer choice.word in
  let settled = lam value.
    let logDensity = logObserve prior value in
    settleChoice tracer choice wasFresh (form.store tracer value) logDensity;
    notePrior logDensity;
    value in
  -- Only some runs call the kernel, so what it draws is no part of the trace.
  let kernelAt = lam value. let held = suspendTrace () in let step = kernel value in resumeTrace held; step in
  if isNull tracer then before
  else if wasFresh || !drifts then settled before
  else
    let forward = kernelAt before in
    let value = settled (drawUnseen forward) in
    let correction = logObserve (kernelAt value) before - logObserve forward value in
    tracer.logRatio := tracer.logRatio + correction;
    value
