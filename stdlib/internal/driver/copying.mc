-- Copies what some values can reach, guided by their descriptors.
include "../raw.mc"

-- Moving leaves a forwarding address behind; racing is moving while other threads do too.
-- Cloning leaves the original alone, and copies only what can reach a cell; sharing copies all.
let moving = 0
let racing = 1
let cloning = 2
let sharing = 3

-- An object's first word is 0, 1 for a cell in the log, or its forwarding address.
let logged = 1

let descriptorAt : Int -> Descriptor = structAt "Descriptor"
let bufferAt : Int -> BufferHeader = structAt "BufferHeader"
let headerBytes = sizeOf "BufferHeader"

let bytesOf = lam descriptor : Descriptor. 8 * descriptor.words
let hasPointers = lam descriptor : Descriptor. descriptor.slots != 0
let slotsOf : Descriptor -> Array Slot = lam descriptor.
  arrayAt "Slot" (address descriptor + sizeOf "Descriptor")
let payloadOf = lam union : Slot. lam tag. descriptorAt (at (arrayAt "Int" union.target) tag)

let nurseryCursor = lam. cursorIn (own ()) "top"
let oldCursor = lam. cursorIn (own ()) "oldTop"

-- The clones made so far, by the original's address. Only entries with the table's stamp count.
type Clone = Struct {stamp : Int, original : Int, copy : Int}
type Clones = Struct {entries : Array Clone, mask : Int, count : Int, stamp : Int}

let ownClones : () -> Clones = lam. structAt "Clones" (own ()).cloneTable

let findClone = lam clones : Clones. lam original.
  recursive let probe = lam index.
    let entry = at clones.entries (andi index clones.mask) in
    if entry.stamp != clones.stamp || entry.original == original then index else probe (index + 1)
  in at clones.entries (andi (probe (srli (original * 7046029254386353131) 32)) clones.mask)

let noteClone = lam clones : Clones. lam original. lam copy.
  let entry = findClone clones original in
  entry.stamp := clones.stamp; entry.original := original; entry.copy := copy

let growClones = lam clones : Clones.
  let entries = clones.entries in
  let size = clones.mask + 1 in
  (if address (itemsFrom entries (3 * size)) > (own ()).cloneLimit then outOfMemory () else ());
  clones.entries := itemsFrom entries size;
  clones.mask := 2 * size - 1;
  times size (lam i.
    let entry = at entries i in
    if entry.stamp == clones.stamp then noteClone clones entry.original entry.copy else ())

let forgetClones = lam.
  let clones = ownClones () in
  (if clones.stamp == 0
   then clones.entries := arrayAt "Clone" (address clones + 64); clones.mask := 63 else ());
  clones.stamp := clones.stamp + 1;
  clones.count := 0

let matters = lam mode. lam descriptor : Descriptor.
  hasPointers descriptor && (mode != cloning || descriptor.reachesCell)

-- Values that are still to be visited, on a stack.
type Unvisited = Struct {first : Int, descriptor : Descriptor, count : Int}

let postpone = lam mode. lam first. lam descriptor. lam count.
  if matters mode descriptor then
    let entry : Unvisited = takeStruct (cursorIn (own ()) "work") "Unvisited" in
    entry.first := first; entry.descriptor := descriptor; entry.count := count
  else ()

-- Gives the copy, the offset of its first value, and how many it has.
let duplicate = lam cursor. lam isBuffer. lam object. lam content.
  let stride = bytesOf content in
  if isBuffer then
    let buffer = bufferAt object in
    let copy = take cursor (headerBytes + stride * buffer.capacity) in
    let low = buffer.low in
    let count = buffer.high - low in
    let first = headerBytes + stride * low in
    copyBytes copy object headerBytes;
    copyBytes (copy + first) (object + first) (stride * count);
    (copy, first, count)
  else
    let copy = take cursor (8 + stride) in
    copyBytes (copy + 8) (object + 8) stride;
    (copy, 8, 1)

let relocated = lam mode. lam cursor : Cursor. lam isBuffer. lam object. lam content.
  let clones = ownClones () in
  let known =
    if mode < cloning then atomicLoad object
    else
      let entry = findClone clones object in
      if entry.stamp == clones.stamp then entry.copy else 0 in
  if known > logged then known else
  match duplicate cursor isBuffer object content with (copy, first, count) in
  poke copy 0 0;
  if mode == racing && !(atomicSwapIf object known copy) then
    cursor.next := copy;
    atomicLoad object
  else
    (if mode == moving then poke object 0 copy
     else if mode >= cloning then
       noteClone clones object copy;
       clones.count := clones.count + 1;
       (if 2 * clones.count > clones.mask then growClones clones else ())
     else ());
    postpone mode (copy + first) content count;
    copy

-- Redirects `count` values at `first` to copies of all that they reach between `low` and `high`.
let copyReached = outlined (lam mode. lam low. lam high. lam cursor : Cursor. lam first.
                            lam descriptor : Descriptor. lam count.
  recursive let visit = lam value. lam descriptor : Descriptor.
    times descriptor.slots (lam i.
      let slot = at (slotsOf descriptor) i in
      let field = value + slot.offset in
      let word = peek field 0 in
      if mode == cloning && !slot.reachesCell then ()
      else if slot.kind == abi "slot.union" then
        let payload = payloadOf slot word in
        if hasPointers payload then visit (field + 8) payload else ()
      else if word >= low && word < high then
        poke field 0
          (relocated mode cursor (slot.kind == abi "slot.buffer") word (descriptorAt slot.target))
      else ())
  in
  let bottom = (own ()).work in
  recursive let drain = lam.
    if (own ()).work == bottom then () else
    let entry : Unvisited = structAt "Unvisited" ((own ()).work - sizeOf "Unvisited") in
    match (entry.first, entry.descriptor, entry.count) with (first, descriptor, count) in
    (own ()).work := address entry;
    times count (lam i. visit (first + i * bytesOf descriptor) descriptor);
    drain ()
  in
  postpone mode first descriptor count;
  drain ())

-- Gives the value at an address cells of its own.
let cloneCells = lam cursor. lam value. lam descriptor.
  forgetClones ();
  copyReached cloning 1 (slli 1 62) cursor value descriptor 1
