-- The model's side of a gradient run: `corepl/passes/coordinates.py` sends draws through these.
include "./tape.mc"
include "./traced_draws.mc"

-- These have a meaning only for `corepl/gradients/`.
external takeCoordinates : Int -> Int
external fromSlot : Float -> Int -> Float

let inColumn = lam column. lam slot. slot + column * columnLength ()

let weighPrior = lam logDensity. weight (readTape "observed" priorPowerWord * logDensity)

let plainCoordinate = lam. lam logDensity.
  let slot = takeCoordinates 1 in
  let x = fromSlot (readTape "positions" (inColumn positionColumn slot)) slot in
  weighPrior (logDensity x);
  writeTape "values" x (inColumn valueColumn slot);
  x

let coordinateIn = lam slot. lam ofValue.
  let position = inColumn positionColumn slot in
  let given = readTape "positions" position in
  fromSlot (if isLocating () then let found = ofValue given in writeTape "positions" found position; found else given) slot

-- The coordinate is the choice, standardised under its prior times a Gaussian pseudo-observation.
-- With no precision in that it is non-centred, and with much it is centred.
let locatedCoordinate = lam location : Float. lam scale : Float. lam. lam logDensity.
  let slot = takeCoordinates 1 in
  let precision = readTape "observed" (inColumn precisionColumn slot) in
  let variance = 1.0 / (1.0 + precision * scale * scale) in
  let spread = sqrt variance in
  let pull = readTape "observed" (inColumn shiftColumn slot) * scale * variance in
  -- Little depends on the location, so that a random walk leaves little to be done step by step.
  let centre = variance * location + pull * scale in
  let coordinate = coordinateIn slot (lam value. (value - centre) / (scale * spread)) in
  let x = centre + (scale * spread * coordinate + fromSlot 0.0 (inColumn valueGradientColumn slot)) in
  let standard = pull - precision * scale * variance * location + spread * coordinate in
  weighPrior (logDensity 0.0 1.0 standard + log spread);
  writeTape "values" x (inColumn valueColumn slot);
  x

-- For a choice below whose bound a run has no weight. The coordinate is the log of its excess.
let boundedCoordinate = lam bound : Float. lam. lam logDensity.
  let slot = takeCoordinates 1 in
  let coordinate = coordinateIn slot (lam value. log (value - bound)) in
  let x = bound + exp coordinate in
  weighPrior (logDensity x + coordinate);
  writeTape "values" x (inColumn valueColumn slot);
  x

let boundedChoices = lam bound. {located = unlocated (boundedCoordinate bound)}

let coordinateChoices = lam isHierarchical. {
  real = plainCoordinate,
  located = if isHierarchical then locatedCoordinate else unlocated plainCoordinate
}

-- A run whose other choices are not those of the held trace has no density.
let heldWord = outlined (lam site.
  let run = ownGradientRun () in
  recursive let from = lam i.
    if i < run.held.length && (choiceAt run.held i).kind == alignedKind then from (i + 1) else i
  in
  let index = from run.nextHeld in
  (if index < run.held.length && (choiceAt run.held index).site == site then ()
   else raise (abi "fault.none") 0 0 0 0);
  run.nextHeld := index + 1;
  (choiceAt run.held index).word)

let held = lam site. lam form. lam. lam logDensity.
  let value = form.load (heldWord site) in
  weighPrior (logDensity value);
  stopIfDead ();
  value

let heldChoices = lam site. {
  real = held site asFloat, count = held site asInt, label = held site asInt,
  located = unlocated (held site asFloat)
}
