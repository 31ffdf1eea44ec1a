-- Gaussian variables whose variances are all multiples of one over a delayed Gamma variable.
include "./joint.mc"

-- Draws the Gamma variables of a form whose units differ from `unit`, as such nodes cannot be
-- linked.
let agreeOnUnit = outlined (lam unit. lam form : Form.
  let units = map (lam term. (stateOf term).unit) (settled form).terms in
  let agrees = lam other.
    match (unit, other) with (PerGamma a, PerGamma b) then sameRef a b else false in
  if foldl (lam agreed. lam other. agreed && agrees other) true units then () else
  iter (lam unit. match unit with PerGamma gamma then drawGammaCell true gamma; () else ())
    (cons unit units))

-- The standard deviation and unit of noise that is added to the form.
let noiseOn = lam mean : Form. lam sd : Power.
  agreeOnUnit (PerGamma sd.cell) mean;
  if isDrawnGamma sd.cell then (sd.factor / sqrt (deref sd.cell).1, Absolute ())
  else (sd.factor, PerGamma sd.cell)

let around = lam unit. lam act. lam mean. lam sd.
  match unit with PerGamma gamma then aroundScaled gamma act mean sd else aroundAbsolute act mean sd

let child = lam clock. lam mean : Form. lam sd : Power.
  checkPrior mean.constant sd.factor;
  match noiseOn mean sd with (sd, unit) in newNode clock mean sd unit

let prior = lam clock. lam sd. lam mean. child clock (constantForm mean) sd

let gaussian = lam. lam act. lam mean : Form. lam sd : Power.
  gaussianFamily.check mean.constant sd.factor;
  match noiseOn mean sd with (sd, unit) in childOf act (around unit) mean sd

let gaussianGap = onGap gaussian difference

let sampleScaled = lam state : State.
  around state.unit drawing state.mean.constant (atLeast smallestNormal state.sd)
let drawScaled = outlined (lam x. drawAlone sampleScaled x)
let drawScaledLast = outlined (lam x. drawWithAncestors sampleScaled x)
let draw = lam. drawScaled
let drawLast = lam. drawScaledLast
let rebased = outlined (lam x. rebasedWith agreeOnUnit drawScaled x)
let economise = economiseWith drawScaledLast
