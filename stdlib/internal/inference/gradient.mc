-- `gradient`: the log density of a trace's coordinates, and its slope in each. Each thread has its
-- own differentiator.
include "./evaluate.mc"
include "./tape.mc"

type Differentiator = Struct {
  evaluator : Evaluator, run : Inline GradientRun,
  size : Int,         -- the number of coordinates, which is the same in every living trace
  columnLength : Int, tape : Int,
  scale : Float,      -- of the log density that a run gives
  logDensity : Float, diedAt : Int,  -- of the latest run
  gradients : Int, statements : Int  -- of the living ones
}

let firstCoordinate = 8
let columnOf : Differentiator -> Int -> Array Float = lam it : Differentiator. lam column.
  itemsFrom (arrayAt "Float" it.tape) (firstCoordinate + column * it.columnLength)

let eachCoordinate = lam trace : Trace. lam action : Int -> Choice -> ().
  loop trace.length 0 (lam found. lam i.
    let choice = choiceAt trace i in
    if choice.kind == alignedKind then action found choice; found + 1 else found)

let countCoordinates = lam trace. eachCoordinate trace (lam. lam. ())

let fill = lam size. lam numbers : Array Float. lam item. times size (lam i. put numbers i (item i))
let copyFloats = lam size. lam target : Array Float. lam source : Array Float.
  fill size target (at source)

-- Makes the density that of the prior and the weight to these powers. The second must be above 0.
let setPowers = lam it : Differentiator. lam ofPrior : Float. lam ofWeight.
  put (arrayAt "Float" it.tape) priorPowerWord (ofPrior / ofWeight);
  it.scale := ofWeight

-- The tapes of all threads have a sixth of the room for large arrays.
let newDifferentiator = outlined (lam evaluator : Evaluator. lam size.
  let team = evaluator.target.team in
  let made : Differentiator = newStruct team "Differentiator" in
  let words = team.region / (6 * 8 * team.size) in
  made.evaluator := evaluator;
  made.size := size;
  made.columnLength := roundUp size 8;
  made.tape := reserveLarge team (8 * words);
  made.run.coordinates.limit := firstCoordinate + size;
  made.run.slots.limit := words / 3;
  made.run.frames.limit := words;
  (if 3 * (firstCoordinate + columns * made.columnLength) > words then outOfMemory () else ());
  fill (columns * made.columnLength) (columnOf made 0) (lam. 0.0);
  setPowers made 1.0 1.0;
  made)

-- A trajectory that has diverged reaches values at which a model might run for ever.
let mostStatementsOf = lam it : Differentiator.
  if it.gradients == 0 then slli 1 60 else 1000000 + 1000 * (it.statements / it.gradients)

-- Runs the model at the positions, with the other choices of `held`. Any fault only kills the run.
let differentiate = outlined (lam it : Differentiator. lam held : Trace. lam isLocating.
  match (own (), it.evaluator, it.run) with (thread, evaluator, run) in
  let target = evaluator.target in
  match (thread.overflows, thread.overflowedAt, thread.diedAt) with (overflows, overflowedAt, diedAt) in
  stopIfAsked target.team;
  fill (2 * it.columnLength) (columnOf it gradientColumn) (lam. 0.0);
  run.coordinates.next := firstCoordinate;
  run.slots.next := firstCoordinate + columns * it.columnLength;
  run.frames.next := run.slots.limit;
  run.held := held; run.nextHeld := 0;
  thread.gradientRun := address run; thread.tape := it.tape;
  thread.columnLength := it.columnLength; thread.isLocating := isLocating;
  thread.diedAt := 0;
  it.logDensity := target.opening.logWeight;
  runFrom evaluator target.opening (fieldAddress it "logDensity") (mostStatementsOf it);
  thread.gradientRun := 0;
  (if run.coordinates.next == run.coordinates.limit then () else it.logDensity := minusInfinity);
  (if it.scale == 1.0 then () else
   match (it.scale, columnOf it gradientColumn) with (scale, slopes) in
   it.logDensity := scale * it.logDensity;
   fill (2 * it.columnLength) slopes (lam i. scale * at slopes i));
  it.diedAt := thread.diedAt;
  thread.overflows := overflows; thread.overflowedAt := overflowedAt; thread.diedAt := diedAt;
  (if it.logDensity > minusInfinity
   then it.gradients := it.gradients + 1; it.statements := it.statements + thread.statements else ());
  it.logDensity)

-- Finds the positions at which the choices are those of the trace, and differentiates there.
let locate = lam differentiator : Differentiator. lam trace : Trace.
  let positions = columnOf differentiator positionColumn in
  eachCoordinate trace (lam i. lam choice. put positions i (valueOf choice));
  differentiate differentiator trace true
