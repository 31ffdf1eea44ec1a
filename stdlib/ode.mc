-- Solvers of dy/dt = f t y that choose their own steps. Each takes options, f, the pair (t0, y0) and
-- some times, and gives the state at each of those.
include "./internal/ode/dormand_prince.mc"
include "./internal/ode/rosenbrock.mc"

type OdeOptions = {relative : Float, absolute : Float, maxSteps : Int}
type OdeSolver =
  OdeOptions -> (Float -> [Float] -> [Float]) -> (Float, [Float]) -> [Float] -> [[Float]]

let odeDefaults : OdeOptions = {relative = 1e-6, absolute = 1e-6, maxSteps = 100000}

let odeSolve : OdeSolver = solveAdaptively 5 dormandPrinceStep
let odeSolveStiff : OdeSolver = solveAdaptively 4 rosenbrockStep
