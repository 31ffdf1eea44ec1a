-- Typed, mutable structs and arrays in memory that the collector does not manage.
--
--     type Cursor = Struct {next : Int, limit : Int}
--     let rewind = lam cursor : Cursor. cursor.next := cursor.next - 8
--
-- A field is an Int, a Float, a Bool, another struct or an `Array` (each held by its address), or
-- an `Inline` struct. An array holds its items inline. `corepl/core/structs.py` lays them out for
-- the compiler and for Python; it reads `abi.mc`, `driver/` and `inference/`.
include "./machine.mc"

type Struct fields = fields
type Inline struct = struct
type Array item

-- The names are those of types. Annotate the result, as nothing else ties the two together.
external sizeOf : String -> Int
external structAt : all struct. String -> Int -> struct
external arrayAt : all item. String -> Int -> Array item

external address : all pointer. pointer -> Int
external fieldAddress : all struct. struct -> String -> Int

-- None of these checks its index.
external at : all item. Array item -> Int -> item
external put : all item. Array item -> Int -> item -> ()
external itemsFrom : all item. Array item -> Int -> Array item

-- `a.b := c` applies this to `{a with b = c}`, which on a struct stores the field.
let #var":=" = lam. ()

let isNull = lam pointer. address pointer == 0
let addAt = lam numbers : Array Float. lam i. lam amount. put numbers i (at numbers i + amount)

let times = lam count. lam action : Int -> (). loop count () (lam. lam i. action i)
let lesser = lam a : Int. lam b. if a < b then a else b
let greater = lam a : Int. lam b. if a > b then a else b
let roundUp = lam count : Int. lam unit. (count + unit - 1) / unit * unit
