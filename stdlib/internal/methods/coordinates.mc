-- Each continuous family as a function of coordinates that range over all the reals.
--
-- A family takes `coordinate draw logDensity`, which chooses one coordinate given its prior.
-- The densities are written on the new scale, so they hold where the value itself would round.
include "../distributions/cauchy.mc"
include "../distributions/gaussian.mc"
include "../distributions/laplace.mc"
include "../distributions/multivariate_gaussian.mc"
include "../distributions/reciprocal.mc"
include "../distributions/student_t.mc"

let logSigmoid = lam u. (if u < 0.0 then u else 0.0) - log1p (exp (negf (absf u)))
let sigmoid = lam u. 1.0 / (1.0 + exp (negf u))
let positive = lam u. atLeast smallestNormal (atMost largestFloat (exp u))

let logOfGamma = lam coordinate. lam shape. lam logScale.
  coordinate (lam. logStandardGamma shape + logScale)
    (lam u. shape * (u - logScale) - exp (u - logScale) - logGammaOf shape)

let logitOfBeta = lam coordinate. lam a. lam b.
  coordinate (lam. logStandardGamma a - logStandardGamma b)
    (lam u. (a + b) * logSigmoid u - b * u + (logGammaOf (a + b) - logGammaOf a - logGammaOf b))

let fraction = lam coordinate.
  sigmoid (coordinate (lam. let p = unitUniform () in log (p / (1.0 - p)))
    (lam u. 2.0 * logSigmoid u - u))

let unchanged = lam family. lam coordinate. lam location. lam scale.
  coordinate (lam. family.sample location scale) (family.logDensity location scale)

let viaGaussian = lam coordinate. unchanged gaussianFamily coordinate
let viaLaplace = lam coordinate. unchanged laplaceFamily coordinate
let viaCauchy = lam coordinate. unchanged cauchyFamily coordinate
let viaStudentT = lam coordinate. lam df.
  unchanged {sample = studentTFamily.sample df, logDensity = studentTFamily.logDensity df} coordinate

let viaLogNormal = lam coordinate. lam mu. lam sigma. positive (viaGaussian coordinate mu sigma)
let viaGamma = lam coordinate. lam shape. lam scale. positive (logOfGamma coordinate shape (log scale))
let viaExponential = lam coordinate. lam rate. positive (logOfGamma coordinate 1.0 (negf (log rate)))
let viaChi2 = lam coordinate. lam df. viaGamma coordinate (0.5 * int2float df) 2.0
let viaInverseGamma = lam coordinate. lam shape. lam scale.
  positive (negf (logOfGamma coordinate shape (negf (log scale))))
let viaLomax = lam coordinate. lam shape. lam scale.
  positive (log scale + logitOfBeta coordinate 1.0 shape)

let viaBeta = lam coordinate. lam a. lam b.
  atLeast smallestNormal (atMost 0.9999999999999999 (sigmoid (logitOfBeta coordinate a b)))
let viaUniform = lam coordinate. lam low. lam high.
  atMost high (low + fraction coordinate * (high - low))
let viaReciprocal = lam coordinate. lam low. lam high.
  atLeast low (atMost high (exp (log low + fraction coordinate * logRatio low high)))

-- Stick-breaking: each part takes a Beta share of what the earlier ones left.
let viaDirichlet = lam coordinate. lam shapes.
  let last = length shapes - 1 in
  let later = reverse (foldr (lam shape. lam sums. snoc sums (itemAt sums (length sums - 1) + shape))
    [0.0] shapes) in
  match loop last ([], 1.0) (lam broken. lam i.
    let u = logitOfBeta coordinate (itemAt shapes i) (itemAt later (i + 1)) in
    (snoc broken.0 (broken.1 * sigmoid u), broken.1 * sigmoid (negf u)))
  with (parts, rest) in
  create (length shapes) (lam i. atLeast smallestNormal (if i < last then itemAt parts i else rest))

let viaMultivariateGaussian = lam coordinate. lam mean. lam covariance.
  let rows = cholesky covariance in
  (loop (length mean) ([], []) (lam drawn. lam i.
    match drawn with (values, noise) in
    let centre = itemAt mean i + leadingDot noise (itemAt rows i) in
    let spread = itemAt (itemAt rows i) i in
    let x = viaGaussian coordinate centre spread in
    (snoc values x, snoc noise ((x - centre) / spread)))).0
