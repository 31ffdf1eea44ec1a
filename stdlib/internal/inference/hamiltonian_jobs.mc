-- The jobs that need gradients.
include "./annealing.mc"
include "./warm_up.mc"

-- Goes on from a trace, in a geometry that is already fitted.
let resumeHamiltonianChain = lam walker : Walker. lam order : NutsOrder.
  startFrom walker order.start;
  let chain = newHamiltonianChain walker in
  let dynamics = chain.nuts.dynamics in
  dynamics.geometry := structAt "Geometry" order.geometry;
  usePseudoObservations dynamics.differentiator dynamics.geometry;
  relocate dynamics;
  (if order.annealed > 0 then annealMany dynamics order.annealed order.levels order.logWeights else ());
  chain

let nutsJob = lam team : Team. lam order : NutsOrder. lam key.
  let sampling = order.sampling in
  let walker = newWalker (targetFor team sampling) in
  let cursor = at (exportCursors team) 0 in
  walker.stream.position := key;
  let chain =
    if order.geometry != 0 then resumeHamiltonianChain walker order
    else (if isNull order.start then () else startFrom walker order.start); startHamiltonianChain walker order.warmUp in
  match (chain.nuts, chain.nuts.dynamics) with (nuts, dynamics) in
  chain.showsWeights := sampling.traces != 0;
  times order.steps (lam i.
    stepChain chain dynamics.geometry.stepSize;
    let step = at order.transitions i in
    step.divergence := nuts.divergence; step.leapfrogs := nuts.steps; step.acceptance := nuts.acceptance;
    team.request.progress := i;
    recordSample walker sampling i cursor;
    let passed = (i + 1) * order.returns / order.steps in
    if passed == i * order.returns / order.steps then () else
    put order.logWeights (order.annealed + passed - 1) (passLevels dynamics order.levels true nuts.candidate);
    relocate dynamics);
  order.geometry := address dynamics.geometry;
  order.geometryBytes := geometryBytes dynamics.geometry;
  countGradients dynamics;
  reportWork sampling walker.evaluator;
  team.request.exported := cursor.next - team.request.export

let gradientsJob = lam team : Team. lam order : GradientsOrder.
  let evaluator = newEvaluator (targetFor team order.sampling) in
  let held = order.held in
  let size = countCoordinates held in
  let differentiator = newDifferentiator evaluator size in
  fill size (columnOf differentiator precisionColumn) (lam. order.precision);
  times order.count (lam row.
    let numbers = itemsFrom order.numbers (row * (2 * size + 1)) in
    copyFloats size (columnOf differentiator positionColumn) numbers;
    put numbers (2 * size) (differentiate differentiator held order.areValues);
    copyFloats size numbers (columnOf differentiator positionColumn);
    copyFloats size (itemsFrom numbers size) (columnOf differentiator gradientColumn))
