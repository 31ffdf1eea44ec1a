-- Hamiltonian dynamics on a walker's coordinates, in whitened space and so with unit mass.
include "./geometry.mc"
include "./moves.mc"

type Point = Struct {
  whitened : Array Float, gradient : Array Float, logDensity : Float,
  momentum : Array Float,
  values : Array Float  -- of the choices, once the point is a candidate
}

type Dynamics = Struct {
  walker : Walker, differentiator : Differentiator, geometry : Geometry, size : Int,
  current : Point
}

let newPoint = outlined (lam team : Team. lam size.
  let point : Point = newStruct team "Point" in
  point.whitened := newVector team size; point.gradient := newVector team size;
  point.momentum := newVector team size; point.values := newVector team size;
  point)

let teamOf = lam dynamics : Dynamics. dynamics.walker.evaluator.target.team

let newDynamics = lam walker : Walker. lam size.
  let team = walker.evaluator.target.team in
  let dynamics : Dynamics = newStruct team "Dynamics" in
  dynamics.walker := walker; dynamics.size := size;
  dynamics.differentiator := newDifferentiator walker.evaluator size;
  dynamics.geometry := newGeometry team size;
  dynamics.current := newPoint team size;
  dynamics

-- Adds a job's gradients to its work, each as three evaluations.
let countGradients = lam dynamics : Dynamics.
  let evaluator = dynamics.walker.evaluator in
  evaluator.evaluations := evaluator.evaluations + 3 * dynamics.differentiator.gradients

let copyPoint = outlined (lam size. lam target : Point. lam source : Point.
  copyFloats size target.whitened source.whitened;
  copyFloats size target.gradient source.gradient;
  target.logDensity := source.logDensity)

-- Keeps the choices of the latest gradient run, which was at this point.
let keepValues = lam dynamics : Dynamics. lam point : Point.
  copyFloats dynamics.size point.values (columnOf dynamics.differentiator valueColumn)

let takeGradient = lam dynamics : Dynamics. lam point : Point.
  dynamics.walker.hasResults := false;  -- the gradient run has overwritten them
  point.logDensity := dynamics.differentiator.logDensity;
  toWhitenedGradient dynamics.geometry (columnOf dynamics.differentiator gradientColumn) point.gradient

let differentiateAt = outlined (lam dynamics : Dynamics. lam point : Point.
  toPosition dynamics.geometry point.whitened (columnOf dynamics.differentiator positionColumn);
  differentiate dynamics.differentiator dynamics.walker.current false;
  takeGradient dynamics point)

-- Makes the current point that of the walker's trace. It is due whenever either has been changed.
let relocate = outlined (lam dynamics : Dynamics.
  match dynamics with {differentiator = differentiator, current = current} in
  locate differentiator dynamics.walker.current;
  toWhitened dynamics.geometry (columnOf differentiator positionColumn) current.whitened;
  keepValues dynamics current;
  takeGradient dynamics current)

-- The walker's proposed trace, with the values of a point.
let proposeValues = lam walker : Walker. lam point : Point.
  let values = point.values in
  eachCoordinate (propose walker) (lam i. lam choice. setValue choice (at values i))

let keepsAllChoices = lam walker : Walker.
  walker.proposed.length == walker.current.length && keepsChoices walker 0 walker.current.length

-- Moves the walker to the current point, unless the model would then make other choices. If
-- `skipsWeights`, that is quicker, but the trace's log-weight is then wrong.
let moveWalker = outlined (lam dynamics : Dynamics. lam skipsWeights.
  let walker = dynamics.walker in
  walker.evaluator.tracer.skipsWeights := skipsWeights;
  proposeValues walker dynamics.current;
  evaluate walker.evaluator walker.proposed;
  walker.hasResults := false;
  if walker.proposed.logWeight > minusInfinity && keepsAllChoices walker then adopt walker
  else walker.hasChanged := false; relocate dynamics)

let followPoint = lam dynamics. moveWalker dynamics false

let kineticEnergy = lam size. lam point : Point. 0.5 * dot point.momentum point.momentum size

let drawGaussians = outlined (lam size. lam stream : Stream. lam vector : Array Float.
  fill size vector (lam. gaussian stream))

-- One step. `force i` is the slope of the log density that is being sampled.
let leapfrogUnder = lam force. lam dynamics : Dynamics. lam point : Point. lam step.
  match (dynamics.size, point.whitened, point.momentum) with (size, whitened, momentum) in
  times size (lam i.
    let half = at momentum i + 0.5 * step * force i in
    put momentum i half;
    addAt whitened i (step * half));
  differentiateAt dynamics point;
  times size (lam i. addAt momentum i (0.5 * step * force i))

let leapfrog = outlined (lam dynamics : Dynamics. lam point : Point. lam step.
  let gradient = point.gradient in leapfrogUnder (at gradient) dynamics point step)
