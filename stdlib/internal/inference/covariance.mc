-- A Gaussian fitted to the first real choices of some traces, along which they move together.
include "../driver/streams.mc"
include "./schedules.mc"
include "./trace.mc"

-- Gives how many of the fit's choices the trace has, and calls `action` on each.
let eachFitted = lam fit : Fit. lam trace : Trace. lam action : Int -> Choice -> ().
  recursive let from = lam index. lam found.
    if found == fit.size || index == trace.length then found
    else if (choiceAt trace index).kind < fit.leastKind then from (index + 1) found
    else action found (choiceAt trace index); from (index + 1) (found + 1)
  in from 0 0

let countFitted = lam fit. lam trace. eachFitted fit trace (lam. lam. ())

-- Empties the moments, which will be of as many choices as this trace has of these kinds.
let forgetMoments = lam moments : Fit. lam leastKind. lam trace.
  clearFit moments;
  moments.leastKind := leastKind;
  moments.size := widestFit;
  moments.size := countFitted moments trace

-- Welford's update. `changes` is scratch.
let addToMoments = outlined (lam moments : Fit. lam trace : Trace. lam changes : Array Float.
  let mean = meanOf moments in
  moments.seen := moments.seen + 1.0;
  let share = 1.0 / moments.seen in
  eachFitted moments trace (lam i. lam choice.
    let change = valueOf choice - at mean i in
    let row = rowOf moments i in
    put changes i change;
    addAt mean i (share * change);
    times (i + 1) (lam j. addAt row j ((1.0 - share) * change * at changes j)));
  ())

let dot = lam a : Array Float. lam b : Array Float. lam count.
  loop count 0.0 (lam sum. lam i. addAnyOrder sum (at a i * at b i))

-- Correlations are scaled by `trust`. There are floors for directions in which nothing has moved.
let fitToMoments = outlined (lam fit : Fit. lam moments : Fit. lam trust.
  fit.size := moments.size;
  fit.leastKind := moments.leastKind;
  times fit.size (lam i.
    let row = rowOf fit i in
    put (meanOf fit) i (at (meanOf moments) i);
    times (i + 1) (lam j.
      let covariance = at (rowOf moments i) j / moments.seen in
      let rest = (if j < i then trust * covariance else covariance) - dot row (rowOf fit j) j in
      let least = 1e-8 * covariance + 1e-300 in
      put row j
        (if j < i then rest / at (rowOf fit j) j else sqrt (if rest > least then rest else least)))))

-- The squared Mahalanobis distance of a trace from the mean. `whitened` is scratch.
let squaredDistance = lam fit : Fit. lam trace. lam whitened : Array Float.
  eachFitted fit trace (lam i. lam choice.
    let row = rowOf fit i in
    put whitened i ((valueOf choice - at (meanOf fit) i - dot row whitened i) / at row i));
  dot whitened whitened fit.size

-- Sets each fitted choice to `centre i choice` plus Gaussian noise of `scale` times the fit's
-- spread. Gives the squared Mahalanobis length of that noise, which it leaves in `noise`.
let scatter = lam fit : Fit. lam trace. lam stream. lam noise : Array Float. lam scale. lam centre.
  eachFitted fit trace (lam i. lam choice.
    put noise i (scale * gaussian stream);
    setValue choice (centre i choice + dot (rowOf fit i) noise (i + 1)));
  dot noise noise fit.size
