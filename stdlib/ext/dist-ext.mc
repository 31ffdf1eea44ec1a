-- Samplers and densities as plain functions. Inference does not see these draws.
include "../math.mc"
include "../bool.mc"
include "../seq.mc"
include "../internal/incomplete_gamma.mc"
include "../internal/distributions/bernoulli.mc"
include "../internal/distributions/beta.mc"
include "../internal/distributions/beta_binomial.mc"
include "../internal/distributions/binomial.mc"
include "../internal/distributions/categorical.mc"
include "../internal/distributions/chi2.mc"
include "../internal/distributions/dirichlet.mc"
include "../internal/distributions/exponential.mc"
include "../internal/distributions/gamma.mc"
include "../internal/distributions/gaussian.mc"
include "../internal/distributions/geometric.mc"
include "../internal/distributions/lomax.mc"
include "../internal/distributions/multinomial.mc"
include "../internal/distributions/negative_binomial.mc"
include "../internal/distributions/poisson.mc"
include "../internal/distributions/reciprocal.mc"
include "../internal/distributions/uniform.mc"
include "../internal/distributions/uniform_discrete.mc"

let gaussianSample = lam mean. lam sd. gaussianFamily.check mean sd; gaussianFamily.sample mean sd
let gaussianLogPdf = lam mean. lam sd. lam x.
  gaussianFamily.check mean sd; gaussianFamily.logDensity mean sd x
let gaussianPdf = lam mean. lam sd. lam x. exp (gaussianLogPdf mean sd x)

let gammaSample = lam shape. lam scale.
  gammaFamily.check shape scale; gammaFamily.sample shape scale
let gammaLogPdf = lam shape. lam scale. lam x.
  gammaFamily.check shape scale; gammaFamily.logDensity shape scale x
let gammaPdf = lam shape. lam scale. lam x. exp (gammaLogPdf shape scale x)

let betaSample = lam a. lam b. betaFamily.check a b; betaFamily.sample a b
let betaLogPdf = lam a. lam b. lam x. betaFamily.check a b; betaFamily.logDensity a b x
let betaPdf = lam a. lam b. lam x. exp (betaLogPdf a b x)

let exponentialSample = lam rate. exponentialFamily.check rate; exponentialFamily.sample rate
let exponentialLogPdf = lam rate. lam x.
  exponentialFamily.check rate; exponentialFamily.logDensity rate x
let exponentialPdf = lam rate. lam x. exp (exponentialLogPdf rate x)

let chi2Sample = lam k. chi2Family.check k; chi2Family.sample k
let chi2LogPdf = lam k. lam x. chi2Family.check k; chi2Family.logDensity k x
let chi2Pdf = lam k. lam x. exp (chi2LogPdf k x)

let dirichletSample = lam shapes. dirichletFamily.check shapes; dirichletFamily.sample shapes
let dirichletLogPdf = lam shapes. lam x.
  dirichletFamily.check shapes; dirichletFamily.logDensity shapes x
let dirichletPdf = lam shapes. lam x. exp (dirichletLogPdf shapes x)

let reciprocalSample = lam low. lam high.
  reciprocalFamily.check low high; reciprocalFamily.sample low high
let reciprocalLogPdf = lam low. lam high. lam x.
  reciprocalFamily.check low high; reciprocalFamily.logDensity low high x
let reciprocalPdf = lam low. lam high. lam x. exp (reciprocalLogPdf low high x)

let uniformContinuousSample = lam low. lam high.
  uniformFamily.check low high; uniformFamily.sample low high
let uniformContinuousLogPdf = lam low. lam high. lam x.
  uniformFamily.check low high; uniformFamily.logDensity low high x
let uniformContinuousPdf = lam low. lam high. lam x. exp (uniformContinuousLogPdf low high x)

let uniformDiscreteSample = lam low. lam high.
  uniformDiscreteFamily.check low high; uniformDiscreteFamily.sample low high
let uniformDiscreteLogPdf = lam low. lam high. lam x.
  uniformDiscreteFamily.check low high; uniformDiscreteFamily.logDensity low high x
let uniformDiscretePdf = lam low. lam high. lam x. exp (uniformDiscreteLogPdf low high x)

let lomaxSample = lam shape. lam scale.
  lomaxFamily.check shape scale; lomaxFamily.sample shape scale
let lomaxLogPdf = lam shape. lam scale. lam x.
  lomaxFamily.check shape scale; lomaxFamily.logDensity shape scale x
let lomaxPdf = lam shape. lam scale. lam x. exp (lomaxLogPdf shape scale x)

let bernoulliSample = lam p. bernoulliFamily.check p; bernoulliFamily.sample p
let bernoulliLogPmf = lam p. lam x. bernoulliFamily.check p; bernoulliFamily.logDensity p x
let bernoulliPmf = lam p. lam x. exp (bernoulliLogPmf p x)

let binomialSample = lam p. lam n. binomialFamily.check n p; binomialFamily.sample n p
let binomialLogPmf = lam p. lam n. lam x. binomialFamily.check n p; binomialFamily.logDensity n p x
let binomialPmf = lam p. lam n. lam x. exp (binomialLogPmf p n x)

let categoricalSample = lam ps. categoricalFamily.check ps; categoricalFamily.sample ps
let categoricalLogPmf = lam ps. lam x. categoricalFamily.check ps; categoricalFamily.logDensity ps x
let categoricalPmf = lam ps. lam x. exp (categoricalLogPmf ps x)

let multinomialSample = lam ps. lam n. multinomialFamily.check n ps; multinomialFamily.sample n ps
let multinomialLogPmf = lam ps. lam n. lam x.
  multinomialFamily.check n ps; multinomialFamily.logDensity n ps x
let multinomialPmf = lam ps. lam n. lam x. exp (multinomialLogPmf ps n x)

let poissonSample = lam mean. poissonFamily.check mean; poissonFamily.sample mean
let poissonLogPmf = lam mean. lam x. poissonFamily.check mean; poissonFamily.logDensity mean x
let poissonPmf = lam mean. lam x. exp (poissonLogPmf mean x)

let geometricSample = lam p. geometricFamily.check p; geometricFamily.sample p
let geometricLogPmf = lam p. lam x. geometricFamily.check p; geometricFamily.logDensity p x
let geometricPmf = lam p. lam x. exp (geometricLogPmf p x)

let negativeBinomialSample = lam n. lam p.
  negativeBinomialFamily.check n p; negativeBinomialFamily.sample n p
let negativeBinomialLogPmf = lam n. lam p. lam x.
  negativeBinomialFamily.check n p; negativeBinomialFamily.logDensity n p x
let negativeBinomialPmf = lam n. lam p. lam x. exp (negativeBinomialLogPmf n p x)

let betabinSample = lam n. lam a. lam b.
  betaBinomialFamily.check n a b; betaBinomialFamily.sample n a b
let betabinLogPmf = lam n. lam a. lam b. lam x.
  betaBinomialFamily.check n a b; betaBinomialFamily.logDensity n a b x
let betabinPmf = lam n. lam a. lam b. lam x. exp (betabinLogPmf n a b x)

let uniformSample = unitUniform
let setSeed = randSetSeed

let gammaCdf = lam shape. lam scale. lam x.
  gammaFamily.check shape scale;
  if x <= 0.0 then 0.0
  else if x / scale == inf then 1.0
  else exp (gammaTails shape (log (x / scale))).below

let gammaPpf = lam shape. lam scale. lam p.
  gammaFamily.check shape scale;
  require (isProbability p) "gammaPpf: the probability must be between 0 and 1";
  if p == 0.0 then 0.0 else if p == 1.0 then inf else scale * exp (logGammaQuantile shape p)

utest
  [gaussianPdf 1.0 2.0 1.0, gammaPdf 2.0 0.5 1.0, betaPdf 2.0 1.0 0.25, exponentialPdf 2.0 0.0,
   chi2Pdf 2 2.0, dirichletPdf [2.0, 1.0] [0.25, 0.75], reciprocalPdf 1.0 4.0 2.0,
   uniformContinuousPdf 1.0 5.0 2.0, uniformDiscretePdf 1 5 5, lomaxPdf 2.0 1.0 1.0]
with
  [1.0 / sqrt (8.0 * pi), 4.0 * exp -2.0, 0.5, 2.0, 0.5 * exp -1.0, 0.5, 0.5 / log 4.0, 0.25, 0.2,
   0.25]
using eqSeq (eqfApprox 1e-14)

utest
  [bernoulliPmf 0.25 false, binomialPmf 0.25 2 1, categoricalPmf [1.0, 3.0] 1,
   multinomialPmf [0.25, 0.75] 2 [1, 1], poissonPmf 2.0 1, geometricPmf 0.25 1,
   negativeBinomialPmf 2.0 0.5 1, betabinPmf 3 1.0 1.0 2]
with [0.75, 0.375, 0.75, 0.375, 2.0 * exp -2.0, 0.1875, 0.25, 0.25]
using eqSeq (eqfApprox 1e-14)

utest (binomialSample 1.0 7, multinomialSample [0.0, 1.0] 3, poissonSample 0.0) with (7, [0, 3], 0)
utest (setSeed 5; uniformSample ()) with (setSeed 5; uniformSample ())
utest gammaCdf 1.0 2.0 3.0 with 1.0 - exp -1.5 using eqfApprox 1e-15
utest gammaCdf 0.3 2.0 (gammaPpf 0.3 2.0 0.9) with 0.9 using eqfApprox 1e-14
