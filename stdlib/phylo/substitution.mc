-- Models of substitution, scaled to one expected change per site and unit of time.
include "../seq.mc"
include "../ext/dist-ext.mc"
include "../internal/matrix_exponential.mc"
include "../internal/incomplete_gamma.mc"

-- A substitution model over n states. `rates` is the n by n rate matrix by rows. A site never changes
-- with the probability `invariant`, and otherwise evolves at one of the equally likely `speeds`.
type Substitution = {frequencies : [Float], rates : [Float], speeds : [Float], invariant : Option Float}

let _areWeights = lam count. lam xs.
  length xs == count && forAll (lam x. x >= 0.0 && x < inf) xs

let _reversibleOn = lam n. lam frequencies. lam exchange.
  let frequencies = normalised (create n (itemAt frequencies)) in
  let ofPair = lam i. lam j. itemAt exchange (i * (2 * n - i - 3) / 2 + j - 1) in
  let rate = lam i. lam j.
    if eqi i j then 0.0 else (if i < j then ofPair i j else ofPair j i) * itemAt frequencies j in
  let leaving = create n (lam i. sumOver n (rate i)) in
  let changes = sumOf (zipWith mulf frequencies leaving) in
  require (changes > 0.0) "this substitution model allows no change";
  let scaled = lam i. lam j. (if i == j then negf (itemAt leaving i) else rate i j) / changes in
  {frequencies = frequencies, rates = tabulate n n scaled, speeds = [1.0], invariant = None ()}

-- The general time-reversible model on any number of states. The exchange rates are the upper
-- triangle of their matrix, by rows. Only ratios matter.
let reversible : [Float] -> [Float] -> Substitution = lam frequencies. lam exchange.
  let n = length frequencies in
  require (_areWeights n frequencies && _areWeights (n * (n - 1) / 2) exchange)
    "a substitution model needs n frequencies and n (n - 1) / 2 exchange rates, finite and not negative";
  _reversibleOn n frequencies exchange

-- The same for DNA. Frequencies are for A, C, G, T and exchange rates for AC, AG, AT, CG, CT, GT.
let gtr : [Float] -> [Float] -> Substitution = lam frequencies. lam exchange.
  require (_areWeights 4 frequencies && _areWeights 6 exchange)
    "a substitution model needs 4 frequencies and 6 exchange rates, finite and not negative";
  _reversibleOn 4 frequencies exchange

-- The TN93 model. AG changes are `purines` times as quick as transversions, and CT `pyrimidines` times.
let tn93 = lam frequencies. lam purines. lam pyrimidines.
  gtr frequencies [1.0, purines, 1.0, 1.0, pyrimidines, 1.0]
let hky = lam frequencies. lam kappa. tn93 frequencies kappa kappa
let k80 = lam kappa. hky (make 4 0.25) kappa
let jukesCantor : () -> Substitution = lam. k80 1.0

-- The Mk model of a trait, in which all changes among its `count` states are as quick.
let mk = lam count.
  require (count >= 2) "mk needs at least 2 states";
  _reversibleOn count (make count 1.0) (make (count * (count - 1) / 2) 1.0)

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

let withInvariantSites = lam share. lam model : Substitution.
  require (share >= 0.0 && share < 1.0) "the share of invariant sites must be at least 0 and below 1";
  {model with invariant = Some share}

-- The base of a hidden state, under a model of DNA.
let stateBase = lam state. modi state 4

-- The rate categories, whose mean speed is 1. A site's hidden state is n * (its category) + (its state).
let _categories = lam model : Substitution.
  let even = 1.0 / int2float (length model.speeds) in
  match model.invariant with Some still then
    let moving = 1.0 - still in
    snoc (map (lam speed. {speed = speed / moving, share = even * moving}) model.speeds)
      {speed = 0.0, share = still}
  else map (lam speed. {speed = speed, share = even}) model.speeds

-- The probability of each hidden state at equilibrium.
let stationary = lam model : Substitution.
  let categories = _categories model in
  tabulate (length categories) (length model.frequencies) (lam category. lam state.
    (itemAt categories category).share * itemAt model.frequencies state)

-- The transition matrix: row s holds the probability of each hidden state after `time`, starting
-- from s.
let transitionRows = lam model : Substitution. lam time.
  require (time >= 0.0) "a branch cannot have a negative length";
  let n = length model.frequencies in
  let blocks = map (lam category.
    exponential n (map (mulf (category.speed * time)) model.rates)) (_categories model) in
  tabulate (length blocks) n (lam category. lam from.
    tabulate (length blocks) n (lam other. lam to.
      if other == category then itemAt (itemAt blocks category) (n * from + to) else 0.0))

utest head (transitionRows (jukesCantor ()) 0.3)
with cons (0.25 + 0.75 * exp -0.4) (make 3 (0.25 - 0.25 * exp -0.4)) using eqSeq (eqfApprox 1e-15)

utest last (transitionRows (hky [1.0, 2.0, 3.0, 4.0] 5.0) 1e6)
with [0.1, 0.2, 0.3, 0.4] using eqSeq (eqfApprox 1e-15)

utest discreteGamma 1.0 2 with [1.0 - log 2.0, 1.0 + log 2.0] using eqSeq (eqfApprox 1e-14)
utest map stateBase [2, 7] with [2, 3]
utest stationary (withGammaRates 0.5 2 (jukesCantor ())) with make 8 0.125
utest stationary (withInvariantSites 0.25 (mk 2)) with [0.375, 0.375, 0.125, 0.125]
