-- An affine function of a Gaussian variable that is correlated with no other. The cell holds the
-- variable's mean and variance, which is 0 once it is drawn.
include "../distributions/gaussian.mc"

type Line = {moments : Ref (Float, Float), slope : Float, offset : Float}

let line = lam moments. lam slope : Float. lam offset : Float.
  {moments = moments, slope = slope, offset = offset}

let checkPrior = lam mean. lam sd.
  gaussianFamily.check mean sd;
  require (absf mean < inf && sd < inf) "Gaussian: the mean and standard deviation must be finite"

let prior = lam. lam mean. lam sd. checkPrior mean sd; line (ref (mean, sd * sd)) 1.0 0.0

let bare = lam x : Line. line x.moments 1.0 0.0
let plus = lam x : Line. lam c. line x.moments x.slope (x.offset + c)
let minus = lam x : Line. lam c. line x.moments x.slope (x.offset - c)
let times = lam x : Line. lam c. line x.moments (x.slope * c) (x.offset * c)
let over = lam x : Line. lam c. line x.moments (x.slope / c) (x.offset / c)
let negated = lam x. times x -1.0
let subtractedFrom = lam x. lam c. plus (negated x) c

-- Of two functions of the same variable.
let sum = lam x : Line. lam y : Line. line x.moments (x.slope + y.slope) (x.offset + y.offset)
let difference = lam x. lam y. sum x (negated y)

let predicted = lam x : Line. lam sd.
  match deref x.moments with (mean, variance) in
  (x.slope * mean + x.offset, x.slope * x.slope * variance + sd * sd)

-- Nothing uses the parent again, so the child takes over its cell.
let child = lam. lam x : Line. lam sd.
  match predicted x sd with (mean, variance) in
  checkPrior mean sd;
  modref x.moments (mean, variance);
  bare x

let gaussian = lam. lam act. lam x : Line. lam sd.
  match deref x.moments with (mean, variance) in
  match predicted x sd with (expected, total) in
  gaussianFamily.check expected sd;
  let y = act.from (Gaussian expected (sqrt total)) in
  let share = variance / total in
  modref x.moments (mean + x.slope * share * (y - expected), share * (sd * sd));
  y

let draw = lam mayBeDrawn. lam x : Line.
  match deref x.moments with (mean, variance) in
  let value =
    if mayBeDrawn && variance == 0.0 then mean
    else
      let value = assume (Gaussian mean (sqrt variance)) in modref x.moments (value, 0.0); value in
  x.slope * value + x.offset
