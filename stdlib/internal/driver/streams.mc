-- Random streams, each named by a key, so that no draw depends on which thread makes it.
include "../raw.mc"

let goldenStep = -7046029254386353131

-- The finaliser of SplitMix64.
let scramble = lam z.
  let z = xori z (srli z 30) * -4658895280553007687 in
  let z = xori z (srli z 27) * -7723592293110705685 in
  xori z (srli z 31)

let subkey = lam key. lam index. scramble (scramble key + goldenStep * (index + 1))

let fillRandom = lam first. lam words. lam key.
  times words (lam i. put (arrayAt "Int" first) i (scramble (key + goldenStep * (i + 1))))

-- Starts the stream from which the model draws.
let startStream = lam key.
  fillRandom (fieldAddress (own ()) "random0") 4 key;
  0

let laneRandom = lam. address (own ()) + abi "context.laneRandom"
let startLaneStreams = lam key. fillRandom (laneRandom ()) (4 * abi "context.lanes") (subkey key 0)

-- In [0, 1).
let unitOfKey = lam key. int2float (srli key 11) * 1.1102230246251565e-16

-- A sampler's own stream, apart from the model's.
type Stream = Struct {position : Int}

let newKey = lam stream : Stream.
  stream.position := stream.position + goldenStep;
  scramble stream.position

let uniform = lam stream. unitOfKey (newKey stream)
let uniformBelow = lam stream. lam count. floorfi (uniform stream * int2float count)

-- The ratio of uniforms, whose quadratic bounds (Leva, 1992) spare nearly every logarithm.
recursive let gaussian = lam stream : Stream.
  let u = 1.0 - uniform stream in
  let v = 1.7156 * (uniform stream - 0.5) in
  match (u - 0.449871, absf v + 0.386595) with (x, y) in
  let q = x * x + y * (0.196 * y - 0.25472 * x) in
  if q < 0.27597 || (q <= 0.27846 && v * v <= -4.0 * u * u * log u) then v / u else gaussian stream
end
