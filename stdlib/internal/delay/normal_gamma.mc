-- One Gaussian variable, whose variance and whose children's are multiples of one over a delayed
-- Gamma variable. Its standard deviation is held as a factor of that Gamma's inverse root.
include "./gamma.mc"
include "./lines.mc"
include "./uses.mc"

type NormalGamma = Line {moments : Ref (Float, Float), precision : Ref (Float, Float)}

let prior = lam. lam sd : Power. lam mean.
  checkPrior mean sd.factor;
  line {moments = ref (mean, sd.factor), precision = sd.cell} 1.0 0.0

let gaussian = lam. lam act. lam x : NormalGamma. lam sd : Power.
  childOfLine x (deref x.cell.moments) (aroundScaled x.cell.precision act) sd.factor
    (lam mean. lam sd. modref x.cell.moments (mean, sd))

let gaussianGap = onGap gaussian difference

let draw = lam mayBeDrawn. lam x : NormalGamma.
  match deref x.cell.moments with (mean, sd) in
  (if mayBeDrawn && sd == 0.0 then () else
   modref x.cell.moments
     (aroundScaled x.cell.precision drawing mean (atLeast smallestNormal sd), 0.0));
  x.slope * (deref x.cell.moments).0 + x.offset
