-- The memory services that compiled models call.
--
-- A particle allocates in its thread's nursery. What it still reaches at a checkpoint moves to the
-- old space. Older objects point at younger ones only where the log says so: its entries are
-- [cell or 0, address, descriptor, count].
include "./copying.mc"

let logEntry = lam cell. lam address. lam descriptor. lam count.
  let entry = take (context () + abi "context.logTop") 32 in
  poke entry 0 cell; poke entry 8 address; poke entry 16 descriptor; poke entry 24 count

let touch = lam cell. lam address. lam descriptor. lam count.
  poke cell 0 logged;
  logEntry cell address descriptor count;
  0

-- Points a ref at a value of one word. Other threads may be reading an old ref, so it gets a copy
-- outside the nursery. It is left alone if it outlives the run, or while the old space is lent
-- to the nursery.
let publish = lam cell. lam value. lam descriptor.
  (if cell >= own "nursery" && cell < own "top" then
     poke cell 8 value;
     logEntry 0 (cell + 8) descriptor 1
   else if own "shelvedLimit" == 0 && cell >= own "oldLow" && cell < own "oldHigh" then
     setOwn "outBuffer" value;
     forgetClones (own "cloneTable");
     copyReached sharing (own "nursery") (own "top") (oldCursor ())
       (context () + abi "context.outBuffer") descriptor 1;
     atomicStore (cell + 8) (own "outBuffer")
   else ());
  0

let logLength = lam. (own "logTop" - own "log") / 32

-- Drops the entries that lie between `low` and `high`, and gives the number of values left.
let pruneLog = lam low. lam high.
  let count = logLength () in
  setOwn "logTop" (own "log");
  loop count 0 (lam values. lam i.
    let entry = own "log" + 32 * i in
    if peek entry 8 >= low && peek entry 8 < high then values
    else
      logEntry (peek entry 0) (peek entry 8) (peek entry 16) (peek entry 24);
      values + peek entry 24)

let moveLive = outlined (lam low. lam high. lam cursor. lam roots. lam descriptor. lam count.
  copyReached moving low high cursor roots descriptor count;
  times (logLength ()) (lam i.
    let entry = own "log" + 32 * i in
    copyReached moving low high cursor (peek entry 8) (peek entry 16) (peek entry 24)))

-- Compacts what was allocated since `mark`. Gives the address at which to do so again.
let collect = lam mark. lam roots. lam descriptor. lam count.
  let top = own "top" in
  let scanned = count + pruneLog mark top in
  moveLive mark top (nurseryCursor ()) roots descriptor count;
  let copied = own "top" in
  setOwn "top" mark;
  moveLive top copied (nurseryCursor ()) roots descriptor count;
  own "top" + 2 * (copied - top) + 32 * scanned

-- Steps that allocate less than this do so straight in the old space, where it can simply stay.
let littleBytes = 160

let allocateInOld = lam.
  setOwn "shelvedNursery" (own "nursery");
  setOwn "shelvedLimit" (own "limit");
  setOwn "nursery" (own "oldTop");
  setOwn "top" (own "oldTop");
  setOwn "limit" (own "oldLimit")

let allocateInNursery = lam.
  if own "shelvedLimit" == 0 then () else
  setOwn "oldTop" (own "nursery");
  setOwn "nursery" (own "shelvedNursery");
  setOwn "top" (own "shelvedNursery");
  setOwn "limit" (own "shelvedLimit");
  setOwn "shelvedLimit" 0

-- Whether a particle's state, which is a variant, is of a case that can reach a cell.
let holdsCells = lam state. lam descriptor.
  let slot = descriptor + 24 in
  peek slot 0 != abi "slot.union" || peek slot 8 != 0 ||
    reachesCell (peek (peek slot 16) (8 * peek state 0))

-- Takes the cells out of the log.
let forgetCells = lam.
  let count = logLength () in
  setOwn "logTop" (own "log");
  times count (lam i.
    let entry = own "log" + 32 * i in
    if peek entry 0 != 0 then poke (peek entry 0) 0 0
    else logEntry 0 (peek entry 8) (peek entry 16) (peek entry 24))

let evacuate = lam roots. lam descriptor. lam count.
  let low = own "nursery" in
  -- What a particle wrote to its cells does not outlast them.
  (if count == 1 && reachesCell descriptor && holdsCells roots descriptor == false
   then forgetCells () else ());
  let used = own "top" - low in
  setOwn "allocated" (own "allocated" + used);
  (if own "shelvedLimit" == 0 then
     pruneLog low (own "top");
     moveLive low (own "top") (oldCursor ()) roots descriptor count
   else
     (if used > 8 * littleBytes then collect low roots descriptor count; () else ());
     setOwn "nursery" (own "top"));
  forgetCells ();
  setOwn "logTop" (own "log");
  setOwn "top" (own "nursery");
  0

-- Sequences shorter than this get no spare room when they are copied to grow.
let shortSequence = 16

-- The sequence with `extra` more items at its end, or if that is negative at its front.
-- The first particle to ask for a buffer's spare room gets it.
let extend = lam buffer. lam start. lam count. lam item. lam extra.
  let front = greater 0 (negi extra) in
  let back = greater 0 extra in
  let stride = bytesOf item in
  let header = abi "buffer.size" in
  let roomAtBack = if count == 0 then 0 else peek buffer (abi "buffer.capacity") - start - count in
  let movable = (buffer >= own "nursery" && buffer < own "top")
    || (buffer >= own "oldLow" && buffer < own "oldHigh") in
  let claimed = count > 0 && movable && front <= start && back <= roomAtBack &&
    (if extra < 0 then atomicSwapIf (buffer + abi "buffer.low") start (start - front)
     else atomicSwapIf (buffer + abi "buffer.high") (start + count) (start + count + back)) in
  (if extra == 0 || claimed then
     let added = if extra < 0 then start - front else start + count in
     (if extra != 0 && hasPointers item
      then logEntry 0 (buffer + header + stride * added) item (front + back) else ());
     setOwn "outBuffer" buffer;
     setOwn "outStart" (start - front)
   else
     let spare = if count < shortSequence then 0 else count in
     let low = if extra < 0 then spare else lesser spare start in
     let high = low + front + count + back in
     let capacity = high + (if extra < 0 then lesser spare roomAtBack else spare) in
     let copy = take (nurseryCursor ()) (header + stride * capacity) in
     times (header / 8) (lam i. poke copy (8 * i) 0);
     poke copy (abi "buffer.capacity") capacity;
     poke copy (abi "buffer.low") low;
     poke copy (abi "buffer.high") high;
     copyBytes (copy + header + stride * (low + front)) (buffer + header + stride * start)
       (stride * count);
     setOwn "outBuffer" copy;
     setOwn "outStart" low);
  0
