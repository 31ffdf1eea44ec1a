-- A delayed Beta variable, or one minus it. Once drawn, its shapes are -1 and its value.
-- Here and in the other families, `mayBeDrawn` is false where the compiler knows that it is not.
include "../distributions/beta.mc"
include "../distributions/negative_binomial.mc"

type Chance = {shapes : Ref (Float, Float), flipped : Bool}

let prior = lam. lam a. lam b. betaFamily.check a b; {shapes = ref (a, b), flipped = false}
let priorUniform = lam clock. lam. lam. prior clock 1.0 1.0
let bare = lam p : Chance. {shapes = p.shapes, flipped = false}
let complement = lam p : Chance. lam. {shapes = p.shapes, flipped = !p.flipped}

let oriented = lam p : Chance. lam x. if p.flipped then 1.0 - x else x

let draw = lam mayBeDrawn. lam p : Chance.
  match deref p.shapes with (a, b) in
  oriented p (if mayBeDrawn && a < 0.0 then b else
    let x = assume (Beta a b) in modref p.shapes (-1.0, x); x)

-- Conditions the variable on a child. `child a b` is a value of the predictive, and `counts` its
-- successes and failures.
let update = lam mayBeDrawn. lam act. lam p : Chance. lam given. lam child. lam counts.
  match deref p.shapes with (a, b) in
  if mayBeDrawn && a < 0.0 then act.from (given (oriented p b)) else
  let x = if p.flipped then child b a else child a b in
  match counts x with (hits, misses) in
  modref p.shapes (if p.flipped then (a + misses, b + hits) else (a + hits, b + misses));
  x

let bernoulli = lam mayBeDrawn. lam act. lam p.
  let child = lam a. lam b.
    act.either
      -- One minus a probability near 1 would lose its precision.
      (lam hit. observe true (Bernoulli ((if hit then a else b) / (a + b))))
      (lam. assume (Bernoulli (a / (a + b)))) in
  update mayBeDrawn act p (lam p. Bernoulli p) child
    (lam hit. if hit then (1.0, 0.0) else (0.0, 1.0))

let binomial = lam mayBeDrawn. lam act. lam p. lam n.
  require (n >= 0) "Binomial: the number of trials must be at least 0";
  update mayBeDrawn act p (lam p. Binomial n p) (lam a. lam b. act.from (BetaBinomial n a b))
    (lam k. (int2float k, int2float (n - k)))

-- A child that counts failures before n successes. Drawing through a probability that is then
-- forgotten is exact.
let waiting = lam mayBeDrawn. lam act. lam p. lam n. lam given.
  let child = lam a. lam b.
    act.either
      (lam k.
        let failures = int2float k in
        weight (if k < 0 || (n == 0.0 && k > 0) then impossible else if n == 0.0 then 0.0 else
          logRising n failures - logGammaOf (failures + 1.0) +
          logRising a n + logRising b failures - logRising (a + b) (n + failures)))
      (lam. assume (given (assume (Beta a b)))) in
  update mayBeDrawn act p given child (lam k. (n, int2float k))

let geometric = lam mayBeDrawn. lam act. lam p. waiting mayBeDrawn act p 1.0 (lam p. Geometric p)

let negativeBinomial = lam mayBeDrawn. lam act. lam p. lam n.
  negativeBinomialFamily.check n 0.5;
  waiting mayBeDrawn act p n (lam p. NegativeBinomial n p)
