-- Raw memory, threads and native calls, for the inference driver.
include "./machine.mc"

-- The word at a base address plus an offset in bytes.
external peek : Int -> Int -> Int
external poke : Int -> Int -> Int -> ()
external peekFloat : Int -> Int -> Float
external pokeFloat : Int -> Int -> Float -> ()

-- The address of a copy on the stack, and the value at an address, of the type of a sequence's items.
external spill : all a. a -> Int
external peekItem : all a. [a] -> Int -> a

external atomicLoad : Int -> Int
external atomicStore : Int -> Int -> ()
external atomicAdd : Int -> Int -> Int
external atomicSwapIf : Int -> Int -> Int -> Bool

-- The running thread's context.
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

let own = lam name. peek (context ()) (abi (concat "context." name))
let setOwn = lam name. lam value. poke (context ()) (abi (concat "context." name)) value

let raiseAgain = lam failed.
  let field = lam name. peek failed (abi (concat "context." name)) in
  raise (field "fault") (field "faultPlace") (field "faultA") (field "faultB") (field "faultC")

let copyBytes = lam target. lam source. lam bytes.
  callNamed "memcpy" target source bytes 0 0 0; ()

let times = lam count. lam action : Int -> (). loop count () (lam. lam i. action i)
let lesser = lam a : Int. lam b. if a < b then a else b
let greater = lam a : Int. lam b. if a > b then a else b
let roundUp = lam count : Int. lam unit. (count + unit - 1) / unit * unit
