-- Each case checks what survives many collections, and gives a number that the test knows.
external which : Int
external n : Int

type Tree
con Leaf : Int -> Tree
con Fork : (Tree, Tree) -> Tree
type Step
con Step : (Int -> Step -> Int) -> Step

let require = lam holds. if holds then () else error "a value was damaged"
let sum = foldl addi 0
let litter = lam i. let xs = create (addi 40 (modi i 7)) (lam j. [i, j]) in head (get xs (modi i 40))
let upTo = lam count. lam state. lam step.
  recursive let go = lam i. lam state. if eqi i count then state else go (addi i 1) (step state i)
  in go 0 state

recursive
let isEvenSlowly = lam k. lam a. lam b. lam c. lam d. lam e. lam f. lam g. lam x.
  if eqi k 0 then addi (sum [a, b, c, d, e, f, g]) (roundfi x)
  else isOddSlowly (subi k 1) (addf x 1.0) [b, c, d, e, f, g, a]
let isOddSlowly = lam k. lam x. lam rest.
  match rest with [a, b, c, d, e, f, g] in
  if eqi k 0 then -1 else isEvenSlowly (subi k 1) a b c d e f g (addf x 1.0)
end

recursive let depthOf = lam tree.
  match tree with Fork (left, right) then addi 1 (depthOf (if assume (Bernoulli 0.5) then left else right))
  else 0
end

mexpr
switch which
-- Tail calls: mutual, through closures, and through continuations.
case 0 then isEvenSlowly n 0 0 0 0 0 0 0 0.0
case 1 then
  let steps = create (addi 2 (modi n 2)) (lam i.
    if eqi i 0 then Step (lam k. lam next. match next with Step f in if eqi k n then k else f (addi k 1) next)
    else Step (lam k. lam self. match self with Step f in if geqi k n then k else f (addi k i) self)) in
  match head steps with Step first in first 0 (get steps 1)
case 2 then
  recursive let count = lam k. lam then_.
    if eqi k 0 then then_ 0 else count (subi k 1) (lam total. then_ (addi total 1))
  in count n (lam total. total)
-- Old cells that point at young values.
case 3 then
  let cells = create 50 (lam. ref []) in
  let boxes = tensorCreateDense [50] (lam. Leaf 0) in
  upTo n () (lam. lam i.
    let at = modi i 50 in
    modref (get cells at) (snoc (deref (get cells at)) [litter i]);
    tensorSetExn boxes [at] (Fork (Leaf i, Leaf (litter i))));
  iteri (lam at. lam cell.
    iteri (lam j. lam item. require (eqi (head item) (addi at (muli 50 j)))) (deref cell);
    match tensorGetExn boxes [at] with Fork (Leaf a, Leaf b) in
    require (and (eqi a b) (eqi (modi a 50) at))) cells;
  sum (map (lam cell. length (deref cell)) cells)
-- Inner loops that write the cells of outer ones.
case 4 then
  let total = upTo 10 (ref [0]) (lam before. lam.
    let cell = ref (deref before) in
    let rows = create 4 (lam.
      upTo (divi n 40) [] (lam row. lam i.
        modref cell [addi 1 (head (deref cell)), litter i];
        cons (ref i) row)) in
    iter (lam row. iteri (lam i. lam item. require (eqi (deref item) i)) (reverse row)) rows;
    cell) in
  head (deref total)
-- Unshared, this tree would have 2^60 nodes.
case 5 then
  let tree = upTo 60 (Leaf 0) (lam tree. lam.
    weight (assume (Uniform -1.0 0.0));
    resample;
    upTo 100 (Fork (tree, tree)) (lam tree. lam i. require (eqi (litter i) i); tree)) in
  depthOf tree
-- Paths that siblings extend at both ends.
case 6 then
  match upTo n ([], [], 0) (lam state. lam.
    match state with (forward, backward, total) in
    let k = assume (UniformDiscrete 0 9) in
    weight (mulf -0.05 (int2float k));
    resample;
    (snoc forward [k, total], cons (Leaf k) backward, addi total k))
  with (forward, backward, total) in
  require (eqi total (foldl2 (lam total. lam pair. lam leaf.
    match (pair, leaf) with ([k, before], Leaf same) in
    require (and (eqi k same) (eqi before total));
    addi total k) 0 forward (reverse backward)));
  length forward
-- A cycle of cells, and a list of cells that grows, under resampling.
case 7 then
  let knot = ref (lam k. k) in
  let count = ref 0 in
  modref knot (lam k. if eqi k 0 then deref count else modref count (addi 1 (deref count)); deref knot (subi k 1));
  let cells = upTo n [] (lam cells. lam i.
    weight (assume (Uniform -1.0 0.0));
    resample;
    require (eqi (deref knot 1) (addi i 1));
    iter (lam cell. modref cell (addi 1 (deref cell))) cells;
    snoc cells (ref 1)) in
  iteri (lam i. lam cell. require (eqi (deref cell) (subi n i))) cells;
  deref count
-- State that is too large to copy at each checkpoint, before the first draw.
case 8 then
  let table = tensorCreateDense [2000] (lam. [0]) in
  upTo n () (lam. lam i.
    let noise = if eqi i (subi n 3) then assume (Uniform -1.0 0.0) else 0.0 in
    let at = [modi i 2000] in
    tensorSetExn table at (cons (addi 1 (head (tensorGetExn table at))) (make 200 (litter i)));
    weight noise;
    resample);
  sum (create 2000 (lam i. head (tensorGetExn table [i])))
end
