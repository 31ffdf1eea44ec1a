-- The memory services that compiled models call.
--
-- A particle allocates in its thread's nursery. What it still reaches at a checkpoint moves to the
-- old space. Older objects point at younger ones only where the log says so.
include "./copying.mc"

-- Values that were written in place. `cell` is 0 unless they are in a cell.
type Written = Struct {cell : Int, first : Int, descriptor : Descriptor, count : Int}

let logEntry = lam cell. lam first. lam descriptor. lam count.
  let entry : Written = takeStruct (cursorIn (own ()) "logTop") "Written" in
  entry.cell := cell; entry.first := first; entry.descriptor := descriptor; entry.count := count

let logLength = lam. ((own ()).logTop - (own ()).log) / sizeOf "Written"
let logAt : Int -> Written = lam i. at (arrayAt "Written" (own ()).log) i
let clearLog = lam. (own ()).logTop := (own ()).log

let touch = lam cell. lam first. lam descriptor. lam count.
  poke cell 0 logged;
  logEntry cell first (descriptorAt descriptor) count;
  0

let inNursery = lam object. object >= (own ()).nursery && object < (own ()).top
let inOldSpace = lam object. object >= (own ()).oldLow && object < (own ()).oldHigh

-- Points a ref at a value of one word. Other threads may be reading an old ref, so it gets a copy
-- outside the nursery. It is left alone if it outlives the run, or while the old space is lent
-- to the nursery.
let publish = lam cell. lam value. lam descriptor.
  let thread = own () in
  (if inNursery cell then
     poke cell 8 value;
     logEntry 0 (cell + 8) (descriptorAt descriptor) 1
   else if thread.shelvedLimit == 0 && inOldSpace cell then
     thread.outBuffer := value;
     forgetClones ();
     copyReached sharing thread.nursery thread.top (oldCursor ())
       (fieldAddress thread "outBuffer") (descriptorAt descriptor) 1;
     atomicStore (cell + 8) thread.outBuffer
   else ());
  0

-- Drops the entries that lie between `low` and `high`, and gives the number of values left.
let pruneLog = lam low. lam high.
  let count = logLength () in
  clearLog ();
  loop count 0 (lam values. lam i.
    let entry = logAt i in
    if entry.first >= low && entry.first < high then values
    else
      logEntry entry.cell entry.first entry.descriptor entry.count;
      values + entry.count)

let moveLive = outlined (lam low. lam high. lam cursor : Cursor. lam roots.
                         lam descriptor : Descriptor. lam count.
  copyReached moving low high cursor roots descriptor count;
  times (logLength ()) (lam i.
    let entry = logAt i in
    copyReached moving low high cursor entry.first entry.descriptor entry.count))

-- Compacts what was allocated since `mark`. Gives the address at which to do so again.
let collect = lam mark. lam roots. lam descriptor. lam count.
  let thread = own () in
  let top = thread.top in
  let scanned = count + pruneLog mark top in
  moveLive mark top (nurseryCursor ()) roots (descriptorAt descriptor) count;
  let copied = thread.top in
  thread.top := mark;
  moveLive top copied (nurseryCursor ()) roots (descriptorAt descriptor) count;
  thread.top + 2 * (copied - top) + 32 * scanned

-- Steps that allocate less than this do so straight in the old space, where it can simply stay.
let littleBytes = 160

let allocateInOld = lam.
  let thread = own () in
  thread.shelvedNursery := thread.nursery;
  thread.shelvedLimit := thread.limit;
  thread.nursery := thread.oldTop;
  thread.top := thread.oldTop;
  thread.limit := thread.oldLimit

let allocateInNursery = lam.
  let thread = own () in
  if thread.shelvedLimit == 0 then () else
  thread.oldTop := thread.nursery;
  thread.nursery := thread.shelvedNursery;
  thread.top := thread.shelvedNursery;
  thread.limit := thread.shelvedLimit;
  thread.shelvedLimit := 0

-- Whether a particle's state, which is a variant, is of a case that can reach a cell.
let holdsCells = lam state. lam descriptor.
  let slot = at (slotsOf descriptor) 0 in
  slot.kind != abi "slot.union" || slot.offset != 0 || (payloadOf slot (peek state 0)).reachesCell

-- Takes the cells out of the log.
let forgetCells = lam.
  let count = logLength () in
  clearLog ();
  times count (lam i.
    let entry = logAt i in
    if entry.cell != 0 then poke entry.cell 0 0
    else logEntry 0 entry.first entry.descriptor entry.count)

-- Empties the nursery after a particle's step.
let evacuate = lam roots. lam descriptorAddress. lam count.
  let thread = own () in
  let descriptor = descriptorAt descriptorAddress in
  let low = thread.nursery in
  -- What a particle wrote to its cells does not outlast them.
  (if count == 1 && descriptor.reachesCell && !(holdsCells roots descriptor)
   then forgetCells () else ());
  let used = thread.top - low in
  thread.allocated := thread.allocated + used;
  (if thread.shelvedLimit == 0 then
     pruneLog low thread.top;
     moveLive low thread.top (oldCursor ()) roots descriptor count
   else
     (if used > 8 * littleBytes then collect low roots descriptorAddress count; () else ());
     thread.nursery := thread.top);
  forgetCells ();
  clearLog ();
  thread.top := thread.nursery;
  0

-- Sequences shorter than this get no spare room when they are copied to grow.
let shortSequence = 16

-- The sequence with `extra` more items at its end, or if that is negative at its front.
-- The first particle to ask for a buffer's spare room gets it.
let extend = lam object. lam start. lam count. lam itemAddress. lam extra.
  let thread = own () in
  let buffer = bufferAt object in
  let item = descriptorAt itemAddress in
  let front = greater 0 (negi extra) in
  let back = greater 0 extra in
  let stride = bytesOf item in
  let roomAtBack = if count == 0 then 0 else buffer.capacity - start - count in
  let claimed = count > 0 && (inNursery object || inOldSpace object) &&
    front <= start && back <= roomAtBack &&
    (if extra < 0 then atomicSwapIf (fieldAddress buffer "low") start (start - front)
     else atomicSwapIf (fieldAddress buffer "high") (start + count) (start + count + back)) in
  (if extra == 0 || claimed then
     let added = if extra < 0 then start - front else start + count in
     (if extra != 0 && hasPointers item
      then logEntry 0 (object + headerBytes + stride * added) item (front + back) else ());
     thread.outBuffer := object;
     thread.outStart := start - front
   else
     let spare = if count < shortSequence then 0 else count in
     let low = if extra < 0 then spare else lesser spare start in
     let high = low + front + count + back in
     let capacity = high + (if extra < 0 then lesser spare roomAtBack else spare) in
     let copy = bufferAt (take (nurseryCursor ()) (headerBytes + stride * capacity)) in
     zeroBytes (address copy) headerBytes;
     copy.capacity := capacity; copy.low := low; copy.high := high;
     copyBytes (address copy + headerBytes + stride * (low + front))
       (object + headerBytes + stride * start) (stride * count);
     thread.outBuffer := address copy;
     thread.outStart := low);
  0
