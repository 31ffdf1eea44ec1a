-- The whole numbers from low to high, both included.
include "../random.mc"

let drawUniformDiscrete = lam low. lam high.
  let span = high - low in
  -- Scaling 52 bits is even to 1 part in 2^36 over a range this short.
  if srli span 16 == 0 then low + floorfi (unitUniform () * int2float (span + 1))
  else outlined (lam range : (Int, Int). randIntU range.0 (range.1 + 1)) (low, high)

let uniformDiscreteLogDensity = lam low. lam high. lam k.
  -- A span too long for an Int has wrapped.
  let span = int2float (high - low) + (if high - low < 0 then 18446744073709551616.0 else 0.0) in
  if k < low || k > high then impossible else negf (log (span + 1.0))

let uniformDiscreteFamily = {
  check = lam low. lam high.
    require (leqi low high) "UniformDiscrete: the lower bound must not exceed the upper",
  sample = drawUniformDiscrete,
  logDensity = uniformDiscreteLogDensity,
  mean = lam low. lam high. 0.5 * (int2float low + int2float high),
  fromChoices = lam choose. lam low. lam high.
    choose.count (lam. drawUniformDiscrete low high) (uniformDiscreteLogDensity low high)
}

let family = uniformDiscreteFamily
