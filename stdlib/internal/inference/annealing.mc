-- Annealed importance sampling (Neal, 2001) from the Gaussian of a geometry to the posterior, with
-- a Hamiltonian move at each level. The mean weight is an unbiased estimate of Z.
include "./leapfrog.mc"

let trajectoryLength = 1.3
let mostLeapfrogs = 64

-- Levels are closest at the two ends, where one density's tails meet the other.
let powerAt = lam level. lam levels.
  let sine = sin (1.5707963267948966 * int2float level / int2float levels) in
  if level == levels then 1.0 else sine * sine

let halfSquare = lam size. lam point : Point. 0.5 * dot point.whitened point.whitened size

-- The log of the posterior's density over the Gaussian's, but for a constant.
let logExcess = lam size. lam point : Point. point.logDensity + halfSquare size point

let moveAtPower = lam dynamics : Dynamics. lam power. lam trial : Point.
  match (dynamics.size, dynamics.walker.stream, trial.whitened, trial.gradient) with (size, stream, whitened, gradient) in
  let energy = lam. kineticEnergy size trial + halfSquare size trial - power * logExcess size trial in
  let step = between 0.0 0.9 dynamics.geometry.stepSize * (0.5 + 0.5 * uniform stream) in
  copyPoint size trial dynamics.current;
  drawGaussians size stream trial.momentum;
  let before = energy () in
  recursive let follow = lam left.
    leapfrogUnder (lam i. power * at gradient i - (1.0 - power) * at whitened i) dynamics trial step;
    if left > 1 && trial.logDensity > minusInfinity then follow (left - 1) else ()
  in follow (lesser mostLeapfrogs (roundfi (trajectoryLength / step)));
  if log (uniform stream) < before - energy () then copyPoint size dynamics.current trial; keepValues dynamics dynamics.current
  else ()

-- Takes the current point through the levels, to the posterior or back from it. Gives its estimate of
-- log Z, which on the way back is the negative of a log-weight.
let passLevels = outlined (lam dynamics : Dynamics. lam levels. lam isBack. lam trial : Point.
  match (dynamics.size, dynamics.current) with (size, point) in
  let power = lam level. powerAt (if isBack then levels - level else level) levels in
  if point.logDensity == minusInfinity then minusInfinity else
  loop levels (logVolumeOf dynamics.geometry + 0.9189385332046728 * int2float size) (lam logZ. lam level.
    (if level > 0 then moveAtPower dynamics (power level) trial else ());
    logZ + absf (power (level + 1) - power level) * logExcess size point))

-- Leaves a sample as the current point, and gives its log-weight.
let anneal = lam dynamics : Dynamics. lam levels. lam trial : Point.
  drawGaussians dynamics.size dynamics.walker.stream dynamics.current.whitened;
  differentiateAt dynamics dynamics.current;
  keepValues dynamics dynamics.current;
  passLevels dynamics levels false trial

-- Writes the log-weights of so many samples, and moves the walker to one chosen by weight.
let annealMany = lam dynamics : Dynamics. lam count. lam levels. lam logWeights : Array Float.
  let size = dynamics.size in
  match (newPoint (teamOf dynamics) size, newPoint (teamOf dynamics) size) with (trial, chosen) in
  -- The greatest sum of a log-weight and a Gumbel draw is that of a sample chosen by weight.
  let best = loop count minusInfinity (lam best. lam i.
    put logWeights i (anneal dynamics levels trial);
    let score = at logWeights i - log (negf (log (uniform dynamics.walker.stream))) in
    if score > best then copyFloats size chosen.values dynamics.current.values; score else best) in
  (if best > minusInfinity then copyFloats size dynamics.current.values chosen.values; followPoint dynamics else ());
  relocate dynamics
