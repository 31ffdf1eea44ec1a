-- What a program and the driver share of a run that the program has started with `infer`.
include "../abi.mc"

type Run = Struct {
  loan : Int, start : Int, walker : Int, chain : Int, sites : Int, key : Int, stateBytes : Int,
  -- What the program asks for.
  particles : Int, threshold : Float, isAlive : Bool,
  style : Int, driftScale : Float, temperature : Float,
  -- What it gets.
  states : Int, logWeights : Array Float, logZ : Float, logWeight : Float, priorWeight : Float
}

let runAt : Int -> Run = structAt "Run"

-- What a chain does in a step.
let redrawsSome = 0
let redrawsRest = 1
let redrawsAll = 2
let followsGradient = 3

-- What `useRun` can do.
let toFilter = 0
let toStartChain = 1
let toStepChain = 2
