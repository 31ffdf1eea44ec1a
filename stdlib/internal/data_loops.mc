-- Cheaper ways to weigh in a loop, which `corepl/passes/data_loops.py` puts in.
include "./vector_math.mc"

external inLanes : () -> Bool

-- `visit value times` for the first `count` values, each distinct one once if they are tallied.
let weighTallied = lam fromInt. lam count. lam values. lam visit : Unknown -> Float -> ().
  let pairs = tally (slice values 0 count) in
  let tallied = length pairs > 0 in
  loop (if tallied then length pairs / 2 else count) () (lam. lam i.
    match if tallied then (fromInt (itemAt pairs (2 * i)), int2float (itemAt pairs (2 * i + 1)))
      else (itemAt values i, 1.0)
    with (value, times) in
    visit value times)

let weighCounts = lam count. weighTallied (lam value : Int. value) count
let weighFlags = lam count. weighTallied (lam value. value != 0) count

-- A product of probabilities whose logarithm is yet to be added to the weight.
let multiplyWeight = lam product : Float. lam probability.
  let next = product * probability in
  if next > 1e-290 && next < 1e290 then next
  else weight (log product + log probability); 1.0

-- One particle at a time, it pays more to vectorise over the data, which a product would prevent.
let weighProbabilities = lam count. lam probability.
  if inLanes ()
  then weight (log (loop count 1.0 (lam product. lam i. multiplyWeight product (probability i))))
  else loop count () (lam. lam i. weight (vectorLog (probability i)))
