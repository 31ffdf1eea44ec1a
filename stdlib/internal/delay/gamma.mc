-- A factor times a power of a delayed Gamma variable; the compiler knows which power.
-- The cell holds the variable's shape and rate, or -1 and its value once it is drawn.
include "../distributions/chi2.mc"
include "../distributions/exponential.mc"
include "../distributions/inverse_gamma.mc"
include "../distributions/negative_binomial.mc"
include "./deviations.mc"

type Power = {cell : Ref (Float, Float), factor : Float}

-- Clamps to the positive Floats. Vague priors reach their ends, where plain draws are rounded
-- inwards too.
let inRange = lam x. atMost largestFloat (atLeast smallestNormal x)

let withRate = lam shape : Float. lam rate. {cell = ref (shape, inRange rate), factor = 1.0}
let prior = lam. lam shape. lam scale. gammaFamily.check shape scale; withRate shape (1.0 / scale)
let priorExponential = lam. lam rate. exponentialFamily.check rate; withRate 1.0 rate
let priorChi2 = lam. lam k. chi2Family.check k; withRate (0.5 * int2float k) 0.5
let priorInverse = lam. lam shape. lam scale.
  inverseGammaFamily.check shape scale; withRate shape scale

let withFactor = lam x : Power. lam factor : Float. {cell = x.cell, factor = factor}
let bare = lam x. withFactor x 1.0
let times = lam x : Power. lam c. withFactor x (x.factor * c)
let over = lam x : Power. lam c. withFactor x (x.factor / c)
let inverted = lam x : Power. lam c. withFactor x (c / x.factor)
let root = lam x : Power. withFactor x (sqrt x.factor)
let raised = lam x : Power. lam exponent. withFactor x (pow x.factor exponent)

let isDrawnGamma = lam cell : Ref (Float, Float). (deref cell).0 < 0.0

let drawGammaCell = lam mayBeDrawn. lam cell.
  match deref cell with (shape, rate) in
  if mayBeDrawn && shape < 0.0 then rate else
  let x = assume (Gamma shape (1.0 / rate)) in modref cell (-1.0, x); x

let draw = lam mayBeDrawn. lam x : Power. x.factor * drawGammaCell mayBeDrawn x.cell
let drawInverse = lam mayBeDrawn. lam x : Power. x.factor / drawGammaCell mayBeDrawn x.cell
let drawRoot = lam mayBeDrawn. lam x : Power. x.factor * sqrt (drawGammaCell mayBeDrawn x.cell)
let drawInverseRoot = lam mayBeDrawn. lam x : Power.
  x.factor / sqrt (drawGammaCell mayBeDrawn x.cell)

let addGains = lam cell : Ref (Float, Float). lam gains.
  match (deref cell, gains) with ((shape, rate), (toShape, toRate)) in
  modref cell (shape + toShape, atMost largestFloat (rate + toRate))

-- Conditions the variable on a child. `predictive` gives the child's value, and `gains` is what
-- that adds to the shape and the rate.
let update = lam mayBeDrawn. lam act. lam x : Power. lam given. lam predictive. lam gains.
  match deref x.cell with (shape, rate) in
  if mayBeDrawn && shape < 0.0 then act.from (given rate) else
  let child = predictive shape rate in
  addGains x.cell (gains child);
  child

-- The negative binomial's log-mass where its probability is too near 0 or 1 to be passed.
let lopsidedLogMass = lam given : (Float, Float, Float).
  match given with (shape, odds, k) in
  if k < 0.0 then impossible else
  log (shape / (shape + k)) +
  logBinomialTerm shape k (1.0 / (1.0 + odds)) (1.0 / (1.0 + 1.0 / odds))

let countOfEvents = lam act. lam exposure. lam shape. lam rate.
  let p = rate / (rate + exposure) in
  act.either
    (lam k.
      if isConstant k && k == 0 then weight (negf shape * log1p (exposure / rate))
      else if p > 0.0 && (p < 0.999999 || exposure == 0.0) then observe k (NegativeBinomial shape p)
      else weight (outlined lopsidedLogMass (shape, exposure / rate, int2float k)))
    (lam.
      -- The shape makes up for the rounding of `p`, so that the mean stays.
      let p = atMost 0.9999999999999999 (atLeast smallestNormal p) in
      assume (NegativeBinomial (shape / ((1.0 + rate / exposure) * (1.0 - p))) p))

let poisson = lam mayBeDrawn. lam act. lam x : Power.
  poissonFamily.check x.factor;
  update mayBeDrawn act x (lam value. Poisson (x.factor * value))
    (countOfEvents act x.factor) (lam k. (int2float k, x.factor))

let waitingTime = lam mayBeDrawn. lam act. lam x : Power. lam gains.
  exponentialFamily.check x.factor;
  update mayBeDrawn act x (lam value. Exponential (x.factor * value))
    (lam shape. lam rate. act.from (Lomax shape (inRange (rate / x.factor)))) gains

let exponential = lam mayBeDrawn. lam act. lam x : Power.
  waitingTime mayBeDrawn act x (lam wait. (1.0, x.factor * wait))

-- An Exponential child that is censored: of a wait beyond the horizon, the program learns only that
-- it is.
let censoredExponential = lam mayBeDrawn. lam act. lam x : Power. lam horizon.
  waitingTime mayBeDrawn act x (lam wait.
    if wait > horizon then (0.0, x.factor * atLeast 0.0 horizon) else (1.0, x.factor * wait))

-- A Gaussian child whose standard deviation is the factor over the root of the variable. A mean that
-- dwarfs the noise is added after the draw, since noise lost to rounding would pass for none.
let gaussianOfPrecision = lam mayBeDrawn. lam act. lam sd : Power. lam mean.
  gaussianFamily.check mean sd.factor;
  match deref sd.cell with (shape, rate) in
  if mayBeDrawn && shape < 0.0 then act.from (Gaussian mean (sd.factor / sqrt rate)) else
  let scale = atLeast smallestNormal (sd.factor * sqrt (inRange (rate / shape))) in
  let law = lam centre. StudentT (2.0 * shape) centre scale in
  let learn = lam noise. let z = noise / sd.factor in addGains sd.cell (0.5, 0.5 * z * z) in
  act.either
    (lam y. observe y (law mean); learn (y - mean))
    (lam.
      checkPrior mean sd.factor;
      let origin = if absf mean > 1e11 * scale then mean else 0.0 in
      let y = assume (law (mean - origin)) in
      learn (y - (mean - origin));
      origin + y)

-- A value of the predictive distribution whose standard deviation is `sd` over the root of a cell.
let aroundScaled = lam precision. lam act. lam mean. lam sd.
  if sd < inf then gaussianOfPrecision true act {cell = precision, factor = sd} mean
  else aroundAbsolute act mean sd
