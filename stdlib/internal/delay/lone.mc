-- An affine function of a Gaussian variable that is correlated with no other. The cell holds the
-- variable's mean and standard deviation, which is 0 once it is drawn.
include "./deviations.mc"
include "./uses.mc"

type Line = {moments : Ref (Float, Float), slope : Float, offset : Float}

let line = lam moments. lam slope : Float. lam offset : Float.
  {moments = moments, slope = slope, offset = offset}

let prior = lam. lam mean. lam sd. checkPrior mean sd; line (ref (mean, sd)) 1.0 0.0

let bare = lam x : Line. line x.moments 1.0 0.0
let plus = lam x : Line. lam c. line x.moments x.slope (x.offset + c)
let minus = lam x : Line. lam c. line x.moments x.slope (x.offset - c)
let times = lam x : Line. lam c. line x.moments (x.slope * c) (scaledBy mulf x.offset c)
let over = lam x : Line. lam c. line x.moments (x.slope / c) (scaledBy divf x.offset c)
let negated = lam x. times x -1.0
let subtractedFrom = lam x. lam c. plus (negated x) c

-- Of two functions of the same variable.
let sum = lam x : Line. lam y : Line. line x.moments (x.slope + y.slope) (x.offset + y.offset)
let difference = lam x. lam y. sum x (negated y)

let meanOf = lam x : Line. x.slope * (deref x.moments).0 + x.offset
let signedSd = lam x : Line. x.slope * (deref x.moments).1

-- Nothing uses `x` again, so the noisy value takes over its cell.
let withNoise = lam x : Line. lam mean. lam sd.
  modref x.moments (meanOf x + mean, hypotenuse (signedSd x) sd);
  bare x

let child = lam. lam x. lam sd. checkPrior (meanOf x) sd; withNoise x 0.0 sd
let absorbing = lam x. lam noise. withNoise x (meanOf noise) (signedSd noise)

let gaussian = lam. lam act. lam x : Line. lam sd.
  match deref x.moments with (mean, ownSd) in
  gaussianFamily.check (meanOf x) sd;
  let learnt = learning x.slope ownSd sd in
  let y = act.from (predictive (meanOf x) learnt.total) in
  modref x.moments (learnt.kept * mean + learnt.gain * (y - x.offset), learnt.sd);
  y

let gaussianGap = onGap gaussian difference

let draw = lam mayBeDrawn. lam x : Line.
  match deref x.moments with (mean, sd) in
  (if mayBeDrawn && sd == 0.0 then () else modref x.moments (drawAround mean sd, 0.0));
  meanOf x
