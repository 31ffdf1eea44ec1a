-- The scalar choices that a family's `fromChoices` makes its draw out of.
--
-- A sampler passes `choose`, a record of functions. Each takes a thunk that draws a choice
-- from its prior, and that prior's log density, and gives the choice. `choose.real` is for a Float
-- that ranges over all the reals, `choose.count` for an ordered Int, and `choose.label` for an Int
-- with no order. A sampler may try any Float or Int: outside the support the density is minus
-- infinity, and the value made from it is of no use, but making it is safe.
--
-- `choose.located location scale` is `choose.real` for a choice that is the location plus the scale
-- times a standard one. Its density takes a location and a scale too.
--
-- Densities are written on the scale of the choice, so they hold where the value itself would round.
include "./random.mc"

-- A density's formula may give NaN at an infinite or huge choice.
let chooseReal = lam choose. lam draw : () -> Float. lam logDensity.
  choose.real draw (lam u : Float.
    let density = logDensity u in if density > impossible then density else impossible)

let positive = lam u. atLeast smallestNormal (atMost largestFloat (exp u))

-- For a located choice that is symmetric about 0, and of which only the size matters. The choice
-- becomes the logarithm of that, so that the posterior has no mirror image.
let folded = lam choose. {located = lam. lam scale. lam draw. lam logDensity.
  positive (choose.located (log scale) 1.0 (lam. log (absf (draw ()))) (lam logScale. lam. lam u.
    logDensity 0.0 1.0 (exp (u - logScale)) + (u - logScale) + log 2.0))}

-- An index outside the items is impossible, and gives the first.
let chosenItem = lam items. lam i. itemAt items (if i < 0 || i >= length items then 0 else i)

let chooseLogOfGamma = lam choose. lam shape. lam logScale.
  chooseReal choose (lam. logStandardGamma shape + logScale)
    (lam u. shape * (u - logScale) - exp (u - logScale) - logGammaOf shape)

let logBetaOf = lam a. lam b. logGammaOf a + logGammaOf b - logGammaOf (a + b)

let chooseLogitGiven = lam choose. lam a. lam b. lam logBeta.
  chooseReal choose (lam. logStandardGamma a - logStandardGamma b) (lam u. logLogisticPowers a b u - logBeta)

let chooseLogitOfBeta = lam choose. lam a. lam b. chooseLogitGiven choose a b (logBetaOf a b)

-- Uniform from 0 to 1.
let chooseFraction = lam choose.
  logistic (chooseReal choose (lam. let p = unitUniform () in log (p / (1.0 - p)))
    (logLogisticPowers 1.0 1.0))
