-- Tunes a kernel from the traces that walkers hold, and from how their steps have fared.
include "./moves.mc"

-- Successful moves get more steps. One that covers few of many choices still gets a fair number.
let setShares = outlined (lam kernel : Kernel.
  let shares = sharesOf kernel in
  let total = loop (length moves) 0.0 (lam total. lam i.
    let move = get moves i in
    let covers = move.covers kernel in
    let worth = move.leastWeight + sqrt ((tunerAt kernel i).rate * move.renews kernel) in
    put shares i (if covers > 0.0 then between 0.15 1.0 covers * worth else 0.0);
    total + at shares i) in
  times (length moves) (lam i. put shares i (at shares i / total)))

-- About how many steps renew a whole trace. Choices that hardly move are not waited for.
let stepsToRenew = outlined (lam kernel : Kernel.
  let choices = between 1.0 1e18 kernel.choices in
  let renewed = loop (length moves) 0.0 (lam sum. lam i.
    let move = get moves i in
    if move.covers kernel < 0.999 then sum
    else sum + at (sharesOf kernel) i * (tunerAt kernel i).rate * move.renews kernel) in
  between (1.0 + 0.5 * choices) (6.0 * choices) (choices / renewed))

let slotsFor = lam choices. lam least. lam most.
  loop 16 least (lam slots. lam. if slots < most && slots < 8 * choices then 2 * slots else slots)

let newKernel = outlined (lam team : Team. lam slots. lam scale.
  let kernel = blankKernel team slots in
  kernel.scale := scale;
  times (length moves) (lam i. (tunerAt kernel i).rate := 0.1);
  kernel)

-- Gathers what `refit` needs from one trace after another.
type Survey = Struct {moments : Fit, traces : Float, choices : Float, discrete : Float}

let newSurvey = lam team.
  let survey : Survey = newStruct team "Survey" in
  survey.moments := newFit team;
  survey

let restartSurvey = lam survey : Survey. lam leastKind. lam example.
  survey.traces := 0.0; survey.choices := 0.0; survey.discrete := 0.0;
  forgetMoments survey.moments leastKind example

let addToSurvey = outlined (lam survey : Survey. lam walker : Walker. lam trace : Trace.
  survey.traces := survey.traces + 1.0;
  survey.choices := survey.choices + int2float trace.length;
  times trace.length (lam i.
    let choice = choiceAt trace i in
    (if isDiscrete choice then survey.discrete := survey.discrete + 1.0 else ());
    if choice.kind != labelKind then () else
    let tuner = tunerAt walker.kernel (walkTunerOf walker.kernel choice) in
    tuner.largest := greater tuner.largest (greater 1 choice.word));
  addToMoments survey.moments trace walker.scratch)

-- `distinct` is about how many independent traces the survey saw.
let refit = lam kernel : Kernel. lam survey : Survey. lam distinct.
  kernel.choices := survey.choices / survey.traces;
  kernel.discrete := survey.discrete / survey.traces;
  fitToMoments (fitOf kernel) survey.moments
    (if distinct < 3.0 * int2float survey.moments.size then 0.5 else 1.0);
  setShares kernel

let clearTally = lam tally : Tally. tally.tries := 0; tally.proposals := 0; tally.changes := 0

-- Adds one walker's tallies to another's, and empties them.
let poolTallies = lam into : Walker. lam from : Walker.
  times (tunersFor into.kernel.slots) (lam i.
    match (at into.tallies i, at from.tallies i) with (sum, part) in
    sum.tries := sum.tries + part.tries; sum.changes := sum.changes + part.changes;
    sum.proposals := sum.proposals + part.proposals;
    clearTally part)

-- On a Gaussian, a walk of scale s is accepted at the rate (2 / pi) atan (2 sd / s).
let logScaleChange = lam rate. lam wanted.
  between -3.0 2.3 (log (tan (1.5707963 * rate) / tan (1.5707963 * wanted)))

-- Updates each tuner that has had enough tries. If the target stays put, that is more each time.
let retune = outlined (lam walker : Walker. lam targetStays.
  let kernel = walker.kernel in
  -- A filter's noise rejects steps of any size, so low rates must not shrink them without end.
  let isNoisy = hasFilter walker.evaluator.target in
  times (tunersFor kernel.slots) (lam i.
    match (tunerAt kernel i, at walker.tallies i) with (tuner, tally) in
    if tally.tries < 8 + (if targetStays then tuner.seen / 4 else 0) then () else
    let tries = int2float tally.tries in
    let wanted = (if i < mostMoves then 0.28 else 0.44) * (if isNoisy then 0.4 else 1.0) in
    let smoothed = (int2float tally.changes + wanted) / (int2float tally.proposals + 1.0) in
    tuner.logScale :=
      between (if isNoisy && i < mostMoves then -1.5 else -700.0) 700.0
        (tuner.logScale + logScaleChange smoothed wanted);
    tuner.rate := int2float tally.changes / tries;
    tuner.seen := tuner.seen + tally.tries;
    clearTally tally);
  setShares kernel)
