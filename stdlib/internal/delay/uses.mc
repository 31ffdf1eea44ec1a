-- What a statement does with the child of a delayed variable. Either way it gets the child's value,
-- so each conjugate pair is written once for both.
--
-- `from` takes the predictive distribution. Where that is no family, `either` takes a function that
-- weighs a value and one that draws it.

let observing = lam x.
  {from = lam predictive. observe x predictive; x, either = lam weigh. lam. weigh x; x}

let drawing = {from = lam predictive. assume predictive, either = lam. lam draw. draw ()}

-- Observes a delayed value with a delayed mean, as their difference being 0.
let onGap = lam pair. lam difference. lam mayBeDrawn. lam. lam value. lam mean.
  pair mayBeDrawn (observing 0.0) (difference value mean)
