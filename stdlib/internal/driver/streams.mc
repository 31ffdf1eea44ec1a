-- Random streams, each named by a key, so that no draw depends on which thread makes it.
include "../raw.mc"

let goldenStep = -7046029254386353131

-- The finaliser of SplitMix64.
let scramble = lam z.
  let z = xori z (srli z 30) * -4658895280553007687 in
  let z = xori z (srli z 27) * -7723592293110705685 in
  xori z (srli z 31)

let subkey = lam key. lam index. scramble (scramble key + goldenStep * (index + 1))

let fillRandom = lam address. lam words. lam key.
  times words (lam i. poke address (8 * i) (scramble (key + goldenStep * (i + 1))))

let startStream = lam key.
  fillRandom (context () + abi "context.random0") 4 key;
  0

let startLaneStreams = lam key.
  fillRandom (context () + abi "context.laneRandom") (4 * abi "context.lanes") (subkey key 0)

-- In [0, 1).
let unitOfKey = lam key. int2float (srli key 11) * 1.1102230246251565e-16
