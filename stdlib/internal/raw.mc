-- Raw memory, threads and native calls, for the inference driver.
include "./abi.mc"

-- The word at a base address plus an offset in bytes.
external peek : Int -> Int -> Int
external poke : Int -> Int -> Int -> ()

-- The address of a copy on the stack, and the value at an address, of the type of a sequence's items.
external spill : all a. a -> Int
external peekItem : all a. [a] -> Int -> a

external atomicLoad : Int -> Int
external atomicStore : Int -> Int -> ()
external atomicAdd : Int -> Int -> Int
external atomicSwapIf : Int -> Int -> Int -> Bool

external context : () -> Int

-- The address of a function that captures no variable and takes up to five Ints.
external addressOf : all a. (Int -> a) -> Int

-- `callAddress function context ...` gives -1 if the call faults; the context then says why.
external callAddress : Int -> Int -> Int -> Int -> Int -> Int -> Int -> Int

-- Calls a function of libc.
external callNamed : String -> Int -> Int -> Int -> Int -> Int -> Int -> Int

-- `raise fault place a b c` leaves the innermost `callAddress`.
external raise : Int -> Int -> Int -> Int -> Int -> ()

-- `particleCode state step` is the table by which the driver runs `step` on states like this.
external particleCode : all state. state -> (state -> state) -> Int

let contextAt : Int -> Context = structAt "Context"

-- The running thread's context.
let own : () -> Context = lam. contextAt (context ())

let raiseAgain = lam failed : Context.
  raise failed.fault failed.faultPlace failed.faultA failed.faultB failed.faultC

let outOfMemory = lam. raise (abi "fault.memory") 0 0 0 0

-- Ends the running particle's step if its weight is zero, as its next poll would.
let stopIfDead = lam.
  if (own ()).stackLimit == abi "limit.dead" then raise (abi "fault.stack") 0 0 0 0 else ()

let copyBytes = lam target. lam source. lam bytes.
  callNamed "memcpy" target source bytes 0 0 0; ()
let zeroBytes = lam target. lam bytes. callNamed "memset" target 0 bytes 0 0 0; ()

-- The two fields of a struct that start at this one.
let cursorIn : all struct. struct -> String -> Cursor = lam struct. lam field.
  structAt "Cursor" (fieldAddress struct field)

-- Gives the address of that many bytes.
let take = lam cursor : Cursor. lam bytes.
  let start = cursor.next in
  (if bytes > cursor.limit - start then outOfMemory () else ());
  cursor.next := start + bytes;
  start

let takeStruct = lam cursor. lam name. structAt name (take cursor (sizeOf name))

let minusInfinity = -1.0 / 0.0
