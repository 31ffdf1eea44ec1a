-- The tape: the memory of a gradient run, as words numbered from the context's `tape`.
--
-- Word 0 takes the adjoints that nothing needs. Then come the columns, which have a word for each
-- coordinate; then slots, for adjoints; and then frames, for what the reverse sweep must recall.
include "./trace.mc"

-- The name says which part of the tape a word is in, so that LLVM can tell the parts apart.
external readTape : String -> Int -> Float
external readTapeInt : String -> Int -> Int
external writeTape : String -> Float -> Int -> ()
external writeTapeInt : String -> Int -> Int -> ()
external columnLength : () -> Int
-- Whether the positions hold choices' values, which the run is to replace by their coordinates.
external isLocating : () -> Bool

let priorPowerWord = 1  -- holds the power to which the prior is raised

-- A coordinate's slot is its word in the first column.
let gradientColumn = 0
let valueGradientColumn = 1  -- the slope in a located choice's value, of all that follows it
let positionColumn = 2
let valueColumn = 3          -- of the choice
let precisionColumn = 4      -- these two are a located choice's pseudo-observation
let shiftColumn = 5
let columns = 6

-- The state of a gradient run under way. The context's `gradientRun` is the address of one, or 0.
type GradientRun = Struct {
  slots : Inline Cursor, frames : Inline Cursor, coordinates : Inline Cursor,
  spare : Int,  -- the number of spare slots, which lie past the limit of the frames
  held : Trace, nextHeld : Int
}

let ownGradientRun : () -> GradientRun = lam. structAt "GradientRun" (own ()).gradientRun
let isGradientRun = lam. (own ()).gradientRun != 0

let forEachStep = lam steps. lam size. greater 0 (lesser steps (slli 1 40)) * size

let chunksFor = lam steps. lam chunk. steps / chunk + (if modi steps chunk > 0 then 1 else 0)
let atMostSteps = lesser

let nextCoordinates = lam count. take (ownGradientRun ()).coordinates count

let adjointIn = lam slot. readTape "slots" slot
let addToSlot = lam change : Float. lam slot. writeTape "slots" (adjointIn slot + change) slot

let reserveSlots = lam count.
  let first = take (ownGradientRun ()).slots (greater 0 count) in
  times count (lam i. writeTape "slots" 0.0 (first + i));
  first

-- Slots that nothing reads, and that all sequences with no derivative can therefore share.
let spareSlots = lam count.
  let run = ownGradientRun () in
  let more = count - run.spare in
  (if more <= 0 then () else
   run.frames.next := take run.frames more;  -- only to see that there is room
   run.frames.limit := run.frames.limit - more; run.spare := count);
  run.frames.limit

let reserveFrames = lam steps. lam size.
  if size == 0 then 0 else take (ownGradientRun ()).frames (forEachStep steps size)

let tapeMark = lam. let run = ownGradientRun () in (run.slots.next, run.frames.next)
let rewindTape = lam mark : (Int, Int).
  let run = ownGradientRun () in run.slots.next := mark.0; run.frames.next := mark.1

let keepFloat = lam x. writeTape "frames" x
let keptFloat = lam word. readTape "frames" word
let keepInt = lam x. writeTapeInt "frames" x
let keptInt = lam word. readTapeInt "frames" word
let keepBool = lam x. keepInt (if x then 1 else 0)
let keptBool = lam word. keptInt word != 0

-- The two ends of `weighed`, between which the reverse sweep needs to see the variables.
let beginWeighing = lam.
  let thread = own () in
  let before = thread.weight in
  thread.weight := 0.0; thread.weighing := thread.weighing + 1;
  before

let endWeighing = lam before.
  let thread = own () in
  let added = thread.weight in
  thread.weight := before; thread.weighing := thread.weighing - 1;
  added
