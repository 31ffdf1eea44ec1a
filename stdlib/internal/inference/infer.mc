-- `infer`: each method takes its fields, and a function that starts a run of the model.
-- `services.mc` is the other side.
include "../distributions/empirical.mc"
include "../particle.mc"
include "./handles.mc"

let service = lam function. lam a. lam b. lam c. lam d.
  let outcome = callAddress function (context ()) a b c d 0 in
  (if outcome < 0 then raiseAgain (own ()) else ());
  outcome

-- A run's handle, and an empty sequence of the type of its results.
let openRun = lam launched. lam sites.
  match launched with (code, state) in
  ( service (own ()).openRun code (spill state) sites (randomBits ()),
    match opaque state with Done result then [result] else [] )

let ask = lam run : Run. lam task. service (own ()).useRun (address run) task 0 0 == 1
let close = lam run : Run. service (own ()).closeRun (address run) 0 0 0; ()

-- A state is a tag and then the result.
let resultOf = lam run : Run. lam results. lam i. peekItem results (run.states + i * run.stateBytes + 8)

let requireCount = lam name. lam count.
  require (count > 0) (concat "infer: this must be at least 1: " name)

-- The living particles.
let filtered = lam start. lam count. lam threshold : Float. lam isAlive.
  requireCount "particles" count;
  require (isProbability threshold) "infer: resampleFrac must be from 0 to 1";
  match start () with (handle, results) in
  let run = runAt handle in
  run.particles := count; run.threshold := threshold; run.isAlive := isAlive;
  let logZ = if ask run toFilter then run.logZ else impossible in
  let samples = loop (if logZ > impossible then count else 0) [] (lam samples. lam i.
    let logWeight = at run.logWeights i in
    if logWeight > impossible then snoc samples (logWeight, resultOf run results i) else samples) in
  close run;
  {samples = samples, logZ = logZ}

let equallyWeighted = lam values. map (lam value. (0.0, value)) values

let subsampled = lam samples. lam count.
  let below = cumulativeWeights samples in
  equallyWeighted (create (if null samples then 0 else count) (lam. drawEmpirical samples below))

-- A model that is not to stop early gives its weight as part of its result.
let withWeight = lam model.
  let result = ref [] in
  let logWeight = weighed (lam. modref result [model ()]) in
  (logWeight, itemAt (deref result) 0)

let importance = lam fields. lam start.
  let found = filtered start fields.particles 0.0 false in
  empiricalOf found.samples found.logZ nan

let patientImportance = lam fields. lam start.
  let samples = map (lam sample. sample.1) (filtered start fields.particles 0.0 false).samples in
  empiricalOf samples (logTotalWeight samples - log (int2float fields.particles)) nan

let particleFilter = lam isAlive. lam fields. lam start.
  let found = filtered start fields.particles fields.resampleFrac isAlive in
  let samples =
    if fields.subsample
    then requireCount "subsampleSize" fields.subsampleSize; subsampled found.samples fields.subsampleSize
    else found.samples in
  empiricalOf samples found.logZ nan

let bootstrapFilter = lam fields. lam start. particleFilter false fields start
let aliveFilter = lam fields. lam start. particleFilter true fields start

-- Particle independent Metropolis-Hastings (Andrieu et al., 2010).
let filterChain = lam fields. lam start.
  requireCount "iterations" fields.iterations;
  let initial = {samples = [], current = {samples = [], logZ = impossible}, accepted = 0} in
  let final = loop fields.iterations initial (lam chain. lam.
    let proposed = filtered start fields.particles fields.resampleFrac false in
    let accepts = log (unitUniform ()) < proposed.logZ - chain.current.logZ in
    let current = if accepts then proposed else chain.current in
    let kept = if fields.subsample then subsampled current.samples 1 else current.samples in
    { samples = concat chain.samples (normalisedSamples kept),
      current = current,
      accepted = chain.accepted + (if accepts then 1 else 0) }) in
  empiricalOf final.samples nan (int2float final.accepted / int2float fields.iterations)

let traceChain = lam style. lam fields. lam start.
  require (isPositive fields.driftScale) "infer: driftScale must be positive and finite";
  match fields.continue with (begin, continue) in
  let temperature = lam progress.
    let factor = fields.temperature progress in
    require (absf factor <= largestFloat) "infer: the temperature must be finite";
    factor in
  let progress = begin () in
  let firstTemperature = temperature progress in
  match start () with (handle, results) in
  let run = runAt handle in
  -- `corepl/passes/models.py` finds this function by its name.
  recursive let #var"follow chain" = lam values. lam value. lam index. lam accepted. lam progress.
    let values = if fields.keepSample index then snoc values value else values in
    let weights = {weight = run.logWeight, priorWeight = run.priorWeight} in
    match continue progress weights value with (progress, goesOn) in
    if not goesOn then (values, int2float accepted / int2float (index + 1))
    else
      let factor = temperature progress in
      run.temperature := factor;
      if ask run toStepChain
      then #var"follow chain" values (resultOf run results 0) (index + 1) (accepted + 1) progress
      else #var"follow chain" values value (index + 1) accepted progress
  in
  run.style := style; run.driftScale := fields.driftScale; run.temperature := firstTemperature;
  match if ask run toStartChain then #var"follow chain" [] (resultOf run results 0) 0 0 progress
    else ([], 0.0)
  with (values, acceptance) in
  close run;
  empiricalOf (equallyWeighted values) nan acceptance

let forSteps = lam count. (lam. 0, lam made. lam. lam. (made + 1, made + 1 < count))

let countedChain = lam style. lam fields. lam start.
  requireCount "iterations" fields.iterations;
  traceChain style
    { continue = forSteps fields.iterations, keepSample = lam. true, temperature = lam. 1.0,
      driftScale = 1.0 }
    start

let lightweightChain = lam fields. lam start. traceChain redrawsSome fields start
let countedLightweightChain = lam fields. lam start. countedChain redrawsSome fields start
let cuttingChain = lam fields. lam start. countedChain redrawsRest fields start
let nutsChain = lam fields. lam start. countedChain followsGradient fields start
let naiveChain = lam fields. lam start. countedChain redrawsAll fields start

let defaults = {
  particles = 5000, iterations = 5000, resampleFrac = 0.7, subsample = false, subsampleSize = 1,
  continue = (lam u : (). (forSteps 5000).0 u, lam made. lam weights. lam x. (forSteps 5000).1 made weights x),
  keepSample = lam index : Int. true, temperature = lam. 1.0, driftScale = 1.0
}

let defaultRuns = lam. (own ()).defaultRuns
