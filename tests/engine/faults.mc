-- Each line that ends in a comment goes wrong when `which` is the number there.
external which : Int
-- The share of particles that get there, and whether they die first.
external share : Float
external dead : Bool
external three : [Int]

recursive let descend = lam n. addi 1 (muli 3 (descend (addi n 1))) end -- 7
recursive let spin = lam x. if ltf x 0.0 then 0 else spin (addf x 1.0) end

let goWrong = lam x.
  let zero = floorfi x in
  switch which
  case 0 then get three (addi 3 zero) -- 0
  case 1 then divi 1 zero -- 1
  case 2 then modi 1 zero -- 2
  case 3 then match zero with 1 then 1 else never -- 3
  case 4 then error (concat "my own " (int2string zero)) -- 4
  case 5 then weight (log (subf x 2.0)); 0 -- 5
  case 6 then roundfi (assume (Gaussian 0.0 (subf x 2.0))) -- 6
  case 7 then descend zero
  case 8 then last (create (subi zero 1) (lam i. i)) -- 8
  case 9 then head (subsequence three 0 zero) -- 9
  case 10 then roundfi (string2float (make (addi 1 zero) 'x')) -- 10
  case 11 then tensorGetExn (tensorCreateDense [2] (lam. 0)) [addi 2 zero] -- 11
  case 12 then weight (divf 1.0 (int2float zero)); 0 -- 12
  case 13 then iter (lam k. observe 0.0 (Gaussian 0.0 (subf (int2float k) 2.5))) three; 0 -- 13
  case 14 then length (set three (subi zero 1) 0) -- 14
  case 15 then get (create (addi 100000000000 zero) (lam i. assume (Poisson 1.0))) zero -- 15
  case 16 then spin x
  case 17 then weight (log (int2float zero)); 0 -- 17
  case 19 then assume (UniformDiscrete (slli 1 63) (srli (subi zero 1) 1)) -- 19
  case _ then 0
  end

mexpr
let cell = ref [assume (Uniform 0.0 1.0)] in
weight (head (deref cell));
resample;
let x = assume (Uniform 0.0 1.0) in
modref cell (cons x (deref cell));
let outcome = if ltf x share then (if dead then weight (log 0.0) else ()); goWrong x else 0 in
resample;
addi outcome (length (deref cell))
