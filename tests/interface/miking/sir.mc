include "math.mc"

type State = {s : Int, i : Int, r : Int}

let reported : [Int] = [1, 2, -1, 1]

let step : Float -> State -> (State, Int) = lam beta. lam x : State.
  let tau = subf 1. (exp (negf (divf (mulf beta (int2float x.i)) 12.))) in
  let infected = assume (Binomial x.s tau) in
  let recovered = assume (Binomial x.i 0.3) in
  ({{{x with s = subi x.s infected} with i = subi (addi x.i infected) recovered}
    with r = addi x.r recovered}, infected)

mexpr
recursive let simulate : Int -> State -> State = lam t. lam x.
  if eqi t (length reported) then x else
  match step 1.5 x with (x, infected) in
  let y = get reported t in
  (if neqi y -1 then observe y (Binomial infected 0.6) else ());
  resample;
  simulate (addi t 1) x
in
(simulate 0 {s = 10, i = 2, r = 0}).r
