-- A delayed Dirichlet variable: its concentrations, then their total.
-- Once drawn, it is its value, then -1.
include "../distributions/dirichlet.mc"

type Simplex = {counts : Buffer Float, size : Int}

let prior = lam. lam shapes.
  dirichletFamily.check shapes;
  {counts = thaw (snoc shapes (sumOf shapes)), size = length shapes}

let bare = lam p : Simplex. p
let size = lam p : Simplex. p.size
let entries = lam p : Simplex. create p.size (bufferGet p.counts)
let totalOf = lam p : Simplex. bufferGet p.counts p.size
let isDrawn = lam mayBeDrawn. lam p. mayBeDrawn && totalOf p < 0.0

let drawUndrawn = lam p : Simplex.
  let point = assume (Dirichlet (entries p)) in
  loop p.size () (lam. lam i. bufferSet p.counts i (itemAt point i));
  bufferSet p.counts p.size -1.0;
  point

let draw = lam mayBeDrawn. lam p. if isDrawn mayBeDrawn p then entries p else drawUndrawn p

let item = lam mayBeDrawn. lam p : Simplex. lam index.
  (if isDrawn mayBeDrawn p then () else drawUndrawn p; ());
  if index < 0 || index >= p.size then get (entries p) index else bufferGet p.counts index

let count = lam p : Simplex. lam index. lam amount.
  bufferSet p.counts index (bufferGet p.counts index + amount)

let categorical = lam mayBeDrawn. lam act. lam p : Simplex.
  let drawn = isDrawn mayBeDrawn p in
  let total = if drawn then 1.0 else totalOf p in
  let record = lam k.
    if drawn then () else count p k 1.0; bufferSet p.counts p.size (total + 1.0) in
  act.either
    (lam k.
      if k < 0 || k >= p.size then weight impossible
      else weight (log (bufferGet p.counts k / total)); record k)
    (lam.
      let k =
        if isConstant p.size && p.size <= 16 then assume (Categorical (entries p))
        else
          -- A longer vector of weights would have to be allocated.
          recursive let search = lam i. lam left.
            let left = left - bufferGet p.counts i in
            if left >= 0.0 && i < p.size - 1 then search (i + 1) left else i
          in search 0 (total * assume (Uniform 0.0 1.0)) in
      record k;
      k)

-- Drawing through a point that is then forgotten is exact.
let multinomial = lam mayBeDrawn. lam act. lam p : Simplex. lam n.
  require (n >= 0) "Multinomial: the number of trials must be at least 0";
  if isDrawn mayBeDrawn p then act.from (Multinomial n (entries p)) else
  let record = lam counts.
    loop p.size () (lam. lam i. count p i (int2float (itemAt counts i)));
    count p p.size (int2float n) in
  let logWays = lam shape. lam k. logRising shape (int2float k) - logGammaOf (int2float k + 1.0) in
  act.either
    (lam counts.
      let unused = foldl (lam left. lam k. if k < 0 || k > left then -1 else left - k) n counts in
      if length counts != p.size || unused != 0 then weight impossible else
      weight (sumOver p.size (lam i. logWays (bufferGet p.counts i) (itemAt counts i)) -
              logWays (totalOf p) n);
      record counts)
    (lam.
      let counts = assume (Multinomial n (assume (Dirichlet (entries p)))) in
      record counts;
      counts)
