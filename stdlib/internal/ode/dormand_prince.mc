-- A step of Dormand and Prince's explicit Runge-Kutta pair of orders 5 and 4.
include "./adaptive.mc"

-- After the first: when each stage is, and the weights of the earlier slopes in its state. The last
-- state is the result, so its slope is also the first of the next step.
let _stages = [
  (1.0 / 5.0, [1.0 / 5.0]),
  (3.0 / 10.0, [3.0 / 40.0, 9.0 / 40.0]),
  (4.0 / 5.0, [44.0 / 45.0, -56.0 / 15.0, 32.0 / 9.0]),
  (8.0 / 9.0, [19372.0 / 6561.0, -25360.0 / 2187.0, 64448.0 / 6561.0, -212.0 / 729.0]),
  (1.0, [9017.0 / 3168.0, -355.0 / 33.0, 46732.0 / 5247.0, 49.0 / 176.0, -5103.0 / 18656.0]),
  (1.0, [35.0 / 384.0, 0.0, 500.0 / 1113.0, 125.0 / 192.0, -2187.0 / 6784.0, 11.0 / 84.0])]

let _errorWeights = [
  71.0 / 57600.0, 0.0, -71.0 / 16695.0, 71.0 / 1920.0, -17253.0 / 339200.0, 22.0 / 525.0, -1.0 / 40.0]

let dormandPrinceStep = lam f. lam t : Float. lam y. lam slope. lam h.
  let vector = createUnrolled (length y) in
  match
    unrolled (length _stages) (y, [slope]) (lam sofar. lam stage.
      match itemAt _stages stage with (share, weights) in
      let state = vector (lam i. combinedAt (itemAt y i) h weights sofar.1 i) in
      (state, snoc sofar.1 (f (t + share * h) state)))
  with (result, slopes) in
  {y = result, slope = itemAt slopes (length _stages),
   errors = vector (combinedAt 0.0 h _errorWeights slopes)}
