-- Hamiltonian moves for tempered chains. Each stage has a geometry, which a pilot fits to its members.
include "./annealing.mc"
include "./hamiltonian_chain.mc"
include "./levels.mc"
include "./whitening.mc"

let stageRank = 8
let fittedMembers = 64
let trajectoryTuner = mostMoves - 1
let trajectoriesToRenew = 2.0

let geometryOf : Stage -> Geometry = lam stage.
  structAt "Geometry" (address stage + bytesToGeometry (kernelOf stage))

let inheritGeometry = lam stage. lam geometry. copyBytes (address (geometryOf stage)) (address geometry) (geometryBytes geometry)

-- Makes ready to move the walker's trace at its level.
let enterStage = lam dynamics : Dynamics. lam stage : Stage.
  dynamics.geometry := geometryOf stage;
  usePseudoObservations dynamics.differentiator dynamics.geometry;
  setPowers dynamics.differentiator 1.0 dynamics.walker.level.power;
  relocate dynamics

-- Other moves cross between modes, so even a smooth model gets one with this chance.
let otherMoves = 0.25

-- Lightweight steps and then one trajectory. Gives whether that was accepted.
let stepByGradient = outlined (lam dynamics : Dynamics. lam trial : Point.
  let walker = dynamics.walker in
  let before = walker.current.digest in
  moveHeld dynamics (greater 0 (ceilfi (walker.kernel.choices - 1e-6) - dynamics.size));
  (if uniform walker.stream < otherMoves then step walker; () else ());
  (if walker.current.digest == before then () else relocate dynamics);
  walker.hasProposed := true; walker.hasChanged := false;
  (if dynamics.current.logDensity > minusInfinity && moveAtPower dynamics 1.0 trial then followPoint dynamics else ());
  tallied walker trajectoryTuner;
  walker.hasChanged)

-- Rejections grow about as the square of the step, and a quarter of trajectories may be lost.
let retuneStepSize = lam stage : Stage.
  let geometry = geometryOf stage in
  let rejected = 1.02 - (tunerAt (kernelOf stage) trajectoryTuner).rate in
  geometry.stepSize := between 1e-3 0.9 (geometry.stepSize * between 0.5 1.3 (sqrt (0.25 / rejected)))

-- Fits a stage's geometry, starting from the one that it has.
let fitStageGeometry = lam window : Window. lam stage : Stage. lam members : Array Member. lam count.
  let dynamics = window.dynamics in
  startFrom dynamics.walker (at members 0).trace;
  enterStage dynamics stage;
  emptyWindow window;
  let taken = lesser count window.room in
  times taken (lam i. addToWindow window (at members (i * count / taken)).trace);
  fitGeometry window stageRank
