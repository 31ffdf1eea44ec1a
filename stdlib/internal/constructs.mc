-- The probabilistic constructs, given a family's functions with their parameters applied.
include "./machine.mc"

let cancelling = lam logDensity : Float.
  -- Only a weight that is already zero may be divided by zero, and its particle has no errors.
  if logDensity == -1.0 / 0.0
  then error "cancel: the value has probability zero, so this divides the weight by zero"
  else negf logDensity

let cancelled = lam logDensity. weight (cancelling logDensity)
