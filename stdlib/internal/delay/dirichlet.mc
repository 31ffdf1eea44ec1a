-- A delayed Dirichlet variable: its concentrations, then their total.
-- Once drawn, it is its value, then -1. Each rule first takes a store of `counts.mc`.
include "../distributions/dirichlet.mc"

type Counts = {size : Int, at : Int -> Float, set : Int -> Float -> ()}

let prior = lam store. lam. lam shapes.
  dirichletFamily.check shapes;
  {counts = store.make (snoc shapes (sumOf shapes)), size = length shapes}

let bare = lam. lam p. p
let size = lam. lam p. p.size

let countsOf = lam store. lam p. store.view p.counts p.size
let entries = lam p : Counts. create p.size p.at
let totalOf = lam p : Counts. p.at p.size
let addCount = lam p : Counts. lam index. lam amount. p.set index (p.at index + amount)
let isDrawn = lam mayBeDrawn. lam p. mayBeDrawn && totalOf p < 0.0

let drawUndrawn = lam p : Counts.
  let point = assume (Dirichlet (entries p)) in
  loop p.size () (lam. lam i. p.set i (itemAt point i));
  p.set p.size -1.0;
  point

let draw = lam store. lam mayBeDrawn. lam p.
  let p = countsOf store p in if isDrawn mayBeDrawn p then entries p else drawUndrawn p

let item = lam store. lam mayBeDrawn. lam p. lam index.
  let p : Counts = countsOf store p in
  (if isDrawn mayBeDrawn p then () else drawUndrawn p; ());
  if index < 0 || index >= p.size then get (entries p) index else p.at index

let categorical = lam store. lam mayBeDrawn. lam act. lam p.
  let p : Counts = countsOf store p in
  let drawn = isDrawn mayBeDrawn p in
  let total = if drawn then 1.0 else totalOf p in
  let record = lam k.
    if drawn then () else addCount p k 1.0; p.set p.size (total + 1.0) in
  act.either
    (lam k.
      if k < 0 || k >= p.size then weight impossible
      else weight (log (p.at k / total)); record k)
    (lam.
      let k =
        if isConstant p.size && p.size <= 16 then assume (Categorical (entries p))
        else
          -- A longer vector of weights would have to be allocated.
          recursive let search = lam i. lam left.
            let left = left - p.at i in
            if left >= 0.0 && i < p.size - 1 then search (i + 1) left else i
          in search 0 (total * assume (Uniform 0.0 1.0)) in
      record k;
      k)

-- A Multinomial child. Drawing through a point that is then forgotten is exact.
let multinomial = lam store. lam mayBeDrawn. lam act. lam p. lam n.
  let p : Counts = countsOf store p in
  require (n >= 0) "Multinomial: the number of trials must be at least 0";
  if isDrawn mayBeDrawn p then act.from (Multinomial n (entries p)) else
  let record = lam counts.
    loop p.size () (lam. lam i. addCount p i (int2float (itemAt counts i)));
    addCount p p.size (int2float n) in
  let logWays = lam shape. lam k. logRising shape (int2float k) - logGammaOf (int2float k + 1.0) in
  act.either
    (lam counts.
      let unused = foldl (lam left. lam k. if k < 0 || k > left then -1 else left - k) n counts in
      if length counts != p.size || unused != 0 then weight impossible else
      weight (sumOver p.size (lam i. logWays (p.at i) (itemAt counts i)) -
              logWays (totalOf p) n);
      record counts)
    (lam.
      let counts = assume (Multinomial n (assume (Dirichlet (entries p)))) in
      record counts;
      counts)
