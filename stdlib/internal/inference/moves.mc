-- The moves of a walker. Each edits a copy of the current trace, and gives whether it was accepted.
include "./walker.mc"

let tallied = lam walker : Walker. lam tuner.
  let tally = at walker.tallies tuner in
  tally.tries := tally.tries + 1;
  (if walker.hasProposed then tally.proposals := tally.proposals + 1 else ());
  if walker.hasChanged then tally.changes := tally.changes + 1 else ()

let randomIndex = lam walker : Walker. uniformBelow walker.stream walker.current.length

-- The proposal ratio of a move that starts at a random choice, if it can be undone from there. So
-- many of any trace's choices are never picked.
let logPickRatio = lam unpicked. lam walker : Walker. lam isReversible.
  if !isReversible then minusInfinity
  else if walker.current.length == walker.proposed.length then 0.0
  else log (int2float (walker.current.length - unpicked) / int2float (walker.proposed.length - unpicked))

let logIndexRatio = logPickRatio 0

-- Whether both traces have the same choices at these indices.
let keepsChoices = lam walker : Walker. lam first. lam count.
  first + count <= walker.proposed.length &&
  loop count true (lam same. lam i.
    same && isSameChoice (choiceAt walker.current (first + i)) (choiceAt walker.proposed (first + i)))

let redrawAll = outlined (lam walker : Walker. lam tuner : Tuner.
  proposeFirst walker 0;
  metropolisHastings walker (lam. 0.0))

-- Keeps the choices before a uniform cut.
let redrawRest = lam walker : Walker.
  let cut = randomIndex walker in
  proposeFirst walker cut;
  metropolisHastings walker (lam.
    if walker.current.length == 0 then (if walker.proposed.length == 0 then 0.0 else minusInfinity)
    else logIndexRatio walker (keepsChoices walker cut 1))

-- A factor on the scale of one walk. The usual is 1.
let scaleFactor = lam walker : Walker.
  let u = if walker.kernel.variesScale then uniform walker.stream else 1.0 in
  if u > 0.3 then 1.0 else exp (2.5 - 25.0 * u)

-- A symmetric step, or false if the choice has none. A count moves by at least one, and a label
-- goes to any other that has been seen.
let takeRandomStep = lam walker : Walker. lam choice : Choice. lam tuner : Tuner. lam factor.
  let stream = walker.stream in
  if choice.kind == labelKind then
    let other = uniformBelow stream tuner.largest in
    let hasOthers = tuner.largest > 0 && choice.word >= 0 && choice.word <= tuner.largest in
    choice.word := (if other < choice.word then other else other + 1);
    hasOthers
  else
    let step = factor * walker.kernel.scale * exp tuner.logScale * gaussian stream in
    (if choice.kind != countKind then setValue choice (valueOf choice + step) else
     let size = 1 + floorfi (if absf step < 1e18 then absf step else 1e18) in
     choice.word := choice.word + (if uniform stream < 0.5 then size else negi size));
    true

let between = lam low : Float. lam high. lam x. if x > high then high else if x > low then x else low

-- A choice that the data say little about is better drawn afresh.
let redrawShare = lam choice : Choice. lam walks : Tuner. lam redraws : Tuner.
  if choice.kind != labelKind then between 0.1 0.9 redraws.rate
  else if walks.largest == 0 then 1.0
  else between 0.2 0.9 (redraws.rate / (redraws.rate + walks.rate + 1e-9))

-- The step of lightweight Metropolis-Hastings (Wingate et al., 2011).
let changeAt = outlined (lam walker : Walker. lam index. lam unpicked.
  let kernel = walker.kernel in
  let proposed = propose walker in
  let choice = choiceAt proposed index in
  let decide = lam. metropolisHastings walker (lam. logPickRatio unpicked walker (keepsChoices walker index 1)) in
  if proposed.length == 0 || choice.kind == itemKind then false
  else if choice.kind == driftingKind then walker.evaluator.tracer.driftAt := index; decide ()
  else
    let walks = walkTunerOf kernel choice in
    let redraws = uniform walker.stream < redrawShare choice (tunerAt kernel walks) (tunerAt kernel (walks + 1)) in
    let factor = if redraws || isDiscrete choice then 1.0 else scaleFactor walker in
    let hasMoved =
      if redraws then markForRedraw proposed choice; true
      else takeRandomStep walker choice (tunerAt kernel walks) factor in
    let accepted = hasMoved && decide () in
    (if factor == 1.0 then tallied walker (if redraws then walks + 1 else walks) else ());
    accepted)

let changeOne = lam walker : Walker. lam unused : Tuner. changeAt walker (randomIndex walker) 0

-- Draws afresh the discrete choices in a short run, such as the two that pick a pair.
let redrawNeighbours = outlined (lam walker : Walker. lam unused : Tuner.
  let first = randomIndex walker in
  let count = 2 + floorfi (-1.0 * log (1.0 - uniform walker.stream)) in
  if first + count > walker.current.length || !(isDiscrete (choiceAt walker.current first)) ||
    !(isDiscrete (choiceAt walker.current (first + count - 1))) then false
  else
    let proposed = propose walker in
    times count (lam i.
      let choice = choiceAt proposed (first + i) in
      if isDiscrete choice then markForRedraw proposed choice else ());
    metropolisHastings walker (lam. logIndexRatio walker (keepsChoices walker first count)))

-- The index of the next choice of the same site, or else of the very next choice.
let successorOf = lam trace : Trace. lam index.
  let site = (choiceAt trace index).site in
  recursive let from = lam i.
    if i >= trace.length then index + 1 else if (choiceAt trace i).site == site then i else from (i + 1)
  in from (index + 1)

-- Swaps the values of two successive choices. That moves an event by one step, and matching by site
-- lets whatever the event draws go with it. Or it relabels two parts of a mixture.
let swapSuccessive = outlined (lam walker : Walker. lam unused : Tuner.
  let first = randomIndex walker in
  let partnerIn = lam trace : Trace.
    let second = if first < trace.length then successorOf trace first else first in
    let kind = (choiceAt trace first).kind in
    if second < trace.length && kind >= labelKind && kind == (choiceAt trace second).kind then second else -1 in
  let second = partnerIn walker.current in
  if second < 0 then false else
  match ((choiceAt walker.current first).word, (choiceAt walker.current second).word) with (a, b) in
  if a == b then false else
  let proposed = propose walker in
  (choiceAt proposed first).word := b;
  (choiceAt proposed second).word := a;
  walker.evaluator.tracer.matching := bySite;
  metropolisHastings walker (lam.
    let back = partnerIn proposed in
    logIndexRatio walker (keepsChoices walker first 1 && back >= 0 &&
      (choiceAt proposed back).site == (choiceAt walker.current second).site &&
      (choiceAt proposed back).word == a)))

-- A run that died early, or that has a rare structure, may lack some of the fitted choices.
let hasFitted = lam fit : Fit. lam trace : Trace.
  (fit.leastKind == alignedKind && trace.logWeight > minusInfinity) || countFitted fit trace == fit.size

-- Whether a move of the fitted choices can be undone by another.
let keepsFitted = lam walker : Walker. lam fit : Fit.
  if fit.leastKind == alignedKind then hasFitted fit walker.proposed
  else walker.proposed.length == walker.current.length && keepsChoices walker 0 walker.current.length

-- A random walk along the fitted covariance (Haario et al., 2001).
let walkJointly = outlined (lam walker : Walker. lam tuner : Tuner.
  let fit = fitOf walker.kernel in
  let scale = 2.38 * exp tuner.logScale / sqrt (int2float fit.size) in
  hasFitted fit walker.current && (
    scatter fit (propose walker) walker.stream walker.scratch scale (lam. valueOf);
    metropolisHastings walker (lam. if keepsFitted walker fit then 0.0 else minusInfinity)))

-- An independent draw from a Student t with the fitted mean and covariance.
let drawJointly = outlined (lam walker : Walker. lam unused : Tuner.
  let fit = fitOf walker.kernel in
  let degrees = 12.0 in
  let logDensity = lam squares. -0.5 * (degrees + int2float fit.size) * log1p (squares / degrees) in
  let chiSquare = -2.0 * log (loop 6 1.0 (lam product. lam. product * (1.0 - uniform walker.stream))) in
  hasFitted fit walker.current && (
    let from = squaredDistance fit walker.current walker.scratch in
    let to = scatter fit (propose walker) walker.stream walker.scratch (sqrt (degrees / chiSquare))
      (lam i. lam. at (meanOf fit) i) in
    metropolisHastings walker (lam.
      if keepsFitted walker fit then logDensity from - logDensity to else minusInfinity)))

type Move = {
  run : Walker -> Tuner -> Bool,
  covers : Kernel -> Float,  -- the share of a trace's choices that it can change; 0 turns it off
  renews : Kernel -> Float,  -- about how many choices an accepted step makes independent
  leastWeight : Float        -- keeps it in use when it is never accepted
}

let fittedChoices = lam kernel. int2float (fitOf kernel).size
let fittedShare = lam kernel : Kernel. fittedChoices kernel / between 1.0 1e18 kernel.choices
let wholeIf = lam holds. if holds then 1.0 else 0.0

-- Every sampler mixes these, in shares that `tuning.mc` sets.
let moves : [Move] = [
  {run = redrawAll, covers = lam. 1.0, renews = lam k. between 1.0 8.0 k.choices, leastWeight = 0.03},
  {run = changeOne, covers = lam k. wholeIf (k.choices > 0.0), renews = lam. 0.8, leastWeight = 0.4},
  {run = redrawNeighbours, covers = lam k. wholeIf (k.discrete > 1.0), renews = lam. 2.0, leastWeight = 0.4},
  {run = swapSuccessive, covers = lam k. wholeIf (k.choices > 2.0), renews = lam. 0.005, leastWeight = 0.05},
  {run = walkJointly, covers = fittedShare, renews = lam k. between 0.8 2.5 (fittedChoices k), leastWeight = 0.1},
  {run = drawJointly, covers = fittedShare, renews = fittedChoices, leastWeight = 0.05}
]

-- Takes one step by a move chosen at random, and gives whether it was accepted.
let step = outlined (lam walker : Walker.
  let shares = sharesOf walker.kernel in
  recursive let pick = lam i. lam left.
    if left < at shares i || i == length moves - 1 then i else pick (i + 1) (left - at shares i)
  in
  let chosen = pick 0 (0.999999999 * uniform walker.stream) in
  walker.hasProposed := false; walker.hasChanged := false;
  let accepted = (get moves chosen).run walker (tunerAt walker.kernel chosen) in
  tallied walker chosen;
  accepted)
