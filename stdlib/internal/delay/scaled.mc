-- Gaussian variables whose variances are all multiples of one over a delayed Gamma variable.
include "./joint.mc"
include "./uses.mc"

-- Nodes of different units cannot be linked, so their Gamma variables are then drawn.
let agreeOnUnit = outlined (lam gamma. lam form : Form.
  let form = settled form in
  let inUnit = lam term.
    match (stateOf term).unit with PerGamma other then sameRef gamma other else false in
  if foldl (lam agreed. lam term. agreed && inUnit term) true form.terms then () else
  drawGammaCell true gamma;
  iter (lam term.
    match (stateOf term).unit with PerGamma other then drawGammaCell true other; () else ())
    form.terms)

-- The variance and unit of noise that is added to the form.
let noiseOn = lam mean : Form. lam sd : Power.
  checkPrior mean.constant sd.factor;
  agreeOnUnit sd.cell mean;
  let variance = sd.factor * sd.factor in
  if isDrawnGamma sd.cell then (variance / (deref sd.cell).1, Absolute ())
  else (variance, PerGamma sd.cell)

let around = lam unit. lam act. lam mean. lam variance.
  match unit with PerGamma gamma
  then gaussianOfPrecision false act {cell = gamma, factor = sqrt variance} mean
  else act.from (Gaussian mean (sqrt variance))

let child = lam clock. lam mean. lam sd.
  match noiseOn mean sd with (variance, unit) in newNode clock mean variance unit

let prior = lam clock. lam sd. lam mean. child clock (constantForm mean) sd

let gaussian = lam. lam act. lam mean. lam sd.
  match noiseOn mean sd with (variance, unit) in childOf act (around unit) mean variance

let sampleScaled = lam state : State. around state.unit drawing state.mean.constant state.variance
let drawScaled = outlined (lam x. drawAlone sampleScaled x)
let drawScaledLast = outlined (lam x. drawWithAncestors sampleScaled x)
let draw = lam. drawScaled
let drawLast = lam. drawScaledLast
