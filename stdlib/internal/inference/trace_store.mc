-- Holds a population's traces. Threads add to one half while they read the other.
include "../driver/team.mc"
include "./trace.mc"

type TraceStore = Struct {halves : Int, halfBytes : Int, half : Int, used : Atomic}

-- Each half has this part of the room for large arrays.
let newTraceStore = lam team : Team. lam part.
  let store : TraceStore = newStruct team "TraceStore" in
  store.halfBytes := roundUp (team.region / part) 64;
  store.halves := reserveLarge team (2 * store.halfBytes);
  store.used := newStruct team "Atomic";
  store

-- Drops what has been added since the last turn.
let dropAdded = lam store : TraceStore. store.used.value := 0

-- Keeps what has been added, and drops all that is older.
let turnStore = lam store : TraceStore. store.half := 1 - store.half; dropAdded store

let stored = lam store : TraceStore. lam trace : Trace.
  let bytes = bytesForChoices trace.length in
  let offset = atomicAdd (address store.used) bytes in
  (if offset + bytes > store.halfBytes then outOfMemory () else ());
  let copy = traceAt (store.halves + store.half * store.halfBytes + offset) in
  copyTrace copy trace;
  copy
