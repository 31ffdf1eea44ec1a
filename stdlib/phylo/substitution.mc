-- Models of DNA substitution, scaled to one expected change per site and unit of time.
include "../seq.mc"
include "../ext/dist-ext.mc"
include "../internal/matrix_exponential.mc"
include "../internal/incomplete_gamma.mc"

-- A substitution model. `rates` is the 4 by 4 rate matrix by rows. Each site evolves at one of the
-- equally likely `speeds`, and its state is 4 * (the index of its speed) + (its base).
type Substitution = {frequencies : [Float], rates : [Float], speeds : [Float]}

let _areWeights = lam count. lam xs.
  length xs == count && forAll (lam x. x >= 0.0 && x < inf) xs

-- The general time-reversible model. Frequencies are for A, C, G, T and exchange rates for AC, AG,
-- AT, CG, CT, GT. Only their ratios matter.
let gtr : [Float] -> [Float] -> Substitution = lam frequencies. lam exchange.
  require (_areWeights 4 frequencies && _areWeights 6 exchange)
    "a substitution model needs 4 frequencies and 6 exchange rates, finite and not negative";
  let frequencies = normalised (create 4 (itemAt frequencies)) in
  let pair = [[0, 0, 1, 2], [0, 0, 3, 4], [1, 3, 0, 5], [2, 4, 5, 0]] in
  let rate = lam i. lam j.
    if eqi i j then 0.0 else itemAt exchange (itemAt (itemAt pair i) j) * itemAt frequencies j in
  let leaving = create 4 (lam i. sumOver 4 (rate i)) in
  let changes = sumOf (zipWith mulf frequencies leaving) in
  require (changes > 0.0) "this substitution model allows no change";
  let scaled = lam i. lam j. (if i == j then negf (itemAt leaving i) else rate i j) / changes in
  {frequencies = frequencies, rates = tabulate 4 4 scaled, speeds = [1.0]}

-- The HKY model. Transitions (AG and CT) are `kappa` times as quick as transversions.
let hky = lam frequencies. lam kappa. gtr frequencies [1.0, kappa, 1.0, 1.0, kappa, 1.0]
let jukesCantor : () -> Substitution = lam. hky (make 4 0.25) 1.0

-- The means of `count` equally likely parts of the Gamma distribution with mean 1 (Yang, 1994).
let discreteGamma = lam shape. lam count.
  require (isPositive shape && count > 0) "discreteGamma: the shape and count must be positive";
  let parts = int2float count in
  let meanBelow = create (count + 1) (lam i.
    if i == 0 then 0.0
    else if i == count then 1.0
    else exp (gammaTails (shape + 1.0) (logGammaQuantile shape (int2float i / parts))).below) in
  create count (lam i. parts * (itemAt meanBelow (i + 1) - itemAt meanBelow i))

let withGammaRates = lam shape. lam count. lam model : Substitution.
  {model with speeds = discreteGamma shape count}

let stateBase = lam state. modi state 4

-- The probability of each state at equilibrium.
let stationary = lam model : Substitution.
  let count = length model.speeds in
  tabulate count 4 (lam. lam base. itemAt model.frequencies base / int2float count)

-- The transition matrix: row s holds the probability of each state after `time`, starting from
-- state s.
let transitionRows = lam model : Substitution. lam time.
  require (time >= 0.0) "a branch cannot have a negative length";
  let count = length model.speeds in
  let blocks =
    map (lam speed. exponential 4 (map (mulf (speed * time)) model.rates)) model.speeds in
  tabulate count 4 (lam speed. lam from.
    tabulate count 4 (lam other. lam to.
      if other == speed then itemAt (itemAt blocks speed) (4 * from + to) else 0.0))

utest head (transitionRows (jukesCantor ()) 0.3)
with cons (0.25 + 0.75 * exp -0.4) (make 3 (0.25 - 0.25 * exp -0.4)) using eqSeq (eqfApprox 1e-15)

utest last (transitionRows (hky [1.0, 2.0, 3.0, 4.0] 5.0) 1e6)
with [0.1, 0.2, 0.3, 0.4] using eqSeq (eqfApprox 1e-15)

utest discreteGamma 1.0 2 with [1.0 - log 2.0, 1.0 + log 2.0] using eqSeq (eqfApprox 1e-14)
utest stationary (withGammaRates 0.5 2 (jukesCantor ())) with make 8 0.125
