-- Copies what some values can reach, guided by their descriptors (see `corepl/core/abi.py`).
include "../raw.mc"

-- Moving leaves a forwarding address behind; racing is moving while other threads do too.
-- Cloning leaves the original alone, and copies only what can reach a cell; sharing copies all.
let moving = 0
let racing = 1
let cloning = 2
let sharing = 3

-- An object's first word is 0, 1 for a cell in the log, or its forwarding address.
let logged = 1

let bytesOf = lam descriptor. 8 * peek descriptor 0
let reachesCell = lam descriptor. peek descriptor 8 != 0
let hasPointers = lam descriptor. peek descriptor 16 != 0

let outOfMemory = lam. raise (abi "fault.memory") 0 0 0 0

-- A cursor is the address of two words: the next free byte, and the limit.
let nurseryCursor = lam. context () + abi "context.top"
let oldCursor = lam. context () + abi "context.oldTop"
let take = lam cursor. lam bytes.
  let address = peek cursor 0 in
  (if bytes > peek cursor 8 - address then outOfMemory () else ());
  poke cursor 0 (address + bytes);
  address

-- The clones made so far, by the original's address. Entries are [stamp, original, clone].
let tableEntries = 0
let tableMask = 8
let tableCount = 16
let tableStamp = 24

let findClone = lam table. lam original.
  recursive let probe = lam index.
    let entry = peek table tableEntries + 24 * andi index (peek table tableMask) in
    if peek entry 0 != peek table tableStamp || peek entry 8 == original then entry
    else probe (index + 1)
  in probe (srli (original * 7046029254386353131) 32)

let noteClone = lam table. lam original. lam clone.
  let entry = findClone table original in
  poke entry 0 (peek table tableStamp); poke entry 8 original; poke entry 16 clone

let growClones = lam table.
  let entries = peek table tableEntries in
  let size = peek table tableMask + 1 in
  (if entries + 72 * size > own "cloneLimit" then outOfMemory () else ());
  poke table tableEntries (entries + 24 * size);
  poke table tableMask (2 * size - 1);
  times size (lam i.
    let entry = entries + 24 * i in
    if peek entry 0 == peek table tableStamp then noteClone table (peek entry 8) (peek entry 16)
    else ())

let forgetClones = lam table.
  (if peek table tableStamp == 0
   then poke table tableEntries (table + 64); poke table tableMask 63 else ());
  poke table tableStamp (peek table tableStamp + 1);
  poke table tableCount 0

let matters = lam mode. lam descriptor.
  if mode == cloning then hasPointers descriptor && reachesCell descriptor
  else hasPointers descriptor

-- Work still to do is a stack of [address, descriptor, count].
let postpone = lam mode. lam address. lam descriptor. lam count.
  if matters mode descriptor then
    let entry = take (context () + abi "context.work") 24 in
    poke entry 0 address; poke entry 8 descriptor; poke entry 16 count
  else ()

let duplicate = lam mode. lam cursor. lam isBuffer. lam object. lam content.
  let stride = bytesOf content in
  if isBuffer then
    let header = abi "buffer.size" in
    let copy = take cursor (header + stride * peek object (abi "buffer.capacity")) in
    let low = peek object (abi "buffer.low") in
    let count = peek object (abi "buffer.high") - low in
    let first = header + stride * low in
    times (header / 8 - 1) (lam i. poke copy (8 + 8 * i) (peek object (8 + 8 * i)));
    copyBytes (copy + first) (object + first) (stride * count);
    (copy, first, count)
  else
    let copy = take cursor (8 + stride) in
    copyBytes (copy + 8) (object + 8) stride;
    (copy, 8, 1)

let relocated = lam mode. lam cursor. lam isBuffer. lam object. lam content.
  let table = own "cloneTable" in
  let known =
    if mode < cloning then atomicLoad object
    else
      let entry = findClone table object in
      if peek entry 0 == peek table tableStamp then peek entry 16 else 0 in
  if known > logged then known else
  match duplicate mode cursor isBuffer object content with (copy, first, count) in
  poke copy 0 0;
  if mode == racing && (if atomicSwapIf object known copy then false else true) then
    poke cursor 0 copy;
    atomicLoad object
  else
    (if mode == moving then poke object 0 copy
     else if mode >= cloning then
       noteClone table object copy;
       poke table tableCount (peek table tableCount + 1);
       (if 2 * peek table tableCount > peek table tableMask then growClones table else ())
     else ());
    postpone mode (copy + first) content count;
    copy

-- Redirects `count` values at `address` to copies of all that they reach between `low` and `high`.
let copyReached = outlined (lam mode. lam low. lam high. lam cursor. lam address. lam descriptor.
                            lam count.
  recursive let visit = lam value. lam descriptor.
    times (peek descriptor 16) (lam i.
      let slot = descriptor + 24 + 32 * i in
      let field = value + peek slot 8 in
      let word = peek field 0 in
      if mode == cloning && peek slot 24 == 0 then ()
      else if peek slot 0 == abi "slot.union" then
        let payload = peek (peek slot 16) (8 * word) in
        if hasPointers payload then visit (field + 8) payload else ()
      else if word >= low && word < high then
        poke field 0 (relocated mode cursor (peek slot 0 == abi "slot.buffer") word (peek slot 16))
      else ())
  in
  let bottom = own "work" in
  recursive let drain = lam.
    if own "work" == bottom then () else
    let entry = own "work" - 24 in
    let address = peek entry 0 in
    let descriptor = peek entry 8 in
    let count = peek entry 16 in
    setOwn "work" entry;
    times count (lam i. visit (address + i * bytesOf descriptor) descriptor);
    drain ()
  in
  postpone mode address descriptor count;
  drain ())

-- Gives the value at `address` cells of its own.
let cloneCells = lam cursor. lam address. lam descriptor.
  forgetClones (own "cloneTable");
  copyReached cloning 1 (slli 1 62) cursor address descriptor 1
