-- A Gaussian variable that is correlated with no other. Its cell holds its mean and standard
-- deviation, which is 0 once it is drawn.
include "./lines.mc"
include "./uses.mc"

type Lone = Line (Ref (Float, Float))

let prior = lam. lam mean. lam sd. checkPrior mean sd; line (ref (mean, sd)) 1.0 0.0

let meanOf = lam x : Lone. x.slope * (deref x.cell).0 + x.offset
let signedSd = lam x : Lone. x.slope * (deref x.cell).1

-- Adds Gaussian noise to `x`. Nothing uses `x` again, so the noisy value takes over its cell.
let withNoise = lam x : Lone. lam mean. lam sd.
  modref x.cell (meanOf x + mean, hypotenuse (signedSd x) sd);
  bare x

let child = lam. lam x. lam sd. checkPrior (meanOf x) sd; withNoise x 0.0 sd
let absorbing = lam x. lam noise. withNoise x (meanOf noise) (signedSd noise)

let gaussian = lam. lam act. lam x : Lone. lam sd.
  childOfLine x (deref x.cell) (aroundAbsolute act) sd (lam mean. lam sd. modref x.cell (mean, sd))

let gaussianGap = onGap gaussian difference

let draw = lam mayBeDrawn. lam x : Lone.
  match deref x.cell with (mean, sd) in
  (if mayBeDrawn && sd == 0.0 then () else modref x.cell (drawAround mean sd, 0.0));
  meanOf x
