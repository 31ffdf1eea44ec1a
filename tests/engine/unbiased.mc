-- Small models whose Z and posterior mean `test_unbiased.py` knows exactly.
include "./counter.mc"

external which : Int

let score = lam count. weight (log (get [0.9, 0.3, 1.7, 0.1] count))

-- Counts heads in a cell that is written under one name and read under another.
let countHeads = lam read. lam write.
  let heads = foldl (lam heads. lam.
    let heads = if assume (Bernoulli 0.4) then write (addi (read ()) 1); addi heads 1 else heads in
    score (read ());
    resample;
    heads) 0 [(), (), ()] in
  if eqi heads (read ()) then heads else error "particles share a cell"

-- Some particles finish while others go on.
recursive let stopEarly = lam count.
  score count;
  if eqi count 3 then count
  else if assume (Bernoulli 0.4) then count
  else resample; stopEarly (addi count 1)
end

-- Checkpoints below pending calls, and particles that die.
recursive let dieBelow = lam depth.
  if eqi depth 0 then 0 else
  let heads = dieBelow (subi depth 1) in
  let heads = if assume (Bernoulli 0.4) then addi heads 1 else heads in
  (if eqi heads 2 then observe true (Bernoulli 0.0) else score heads);
  resample;
  heads
end

mexpr
let many = addi 2 (divi which 100) in
switch which
case 0 then stopEarly 0
case 1 then dieBelow 3
case 2 then let cell = ref 0 in countHeads (lam. deref cell) (modref cell)
case 3 then
  let cells = make many (ref 0) in
  countHeads (lam. deref (head cells)) (modref (last cells))
case 4 then
  let pairs = create many (lam i.
    let cell = ref 0 in
    if lti i 9 then (lam. deref cell, modref cell) else (lam. i, lam. ())) in
  countHeads (last pairs).0 (last pairs).1
case 5 then
  let matrix = tensorCreateDense [many, 2] (lam. 0) in
  let row = tensorSliceExn matrix [1] in
  countHeads (lam. tensorGetExn matrix [1, 0]) (tensorSetExn row [0])
case 6 then countHeads (lam. deref includedCell) (modref includedCell)
case 7 then countHeads (lam. tensorGetExn includedTensor [1]) (tensorSetExn includedTensor [1])
case 8 then
  let outer = ref (ref 0) in
  countHeads (lam. deref (deref outer)) (lam n. modref (deref outer) -1; modref outer (ref n))
end
