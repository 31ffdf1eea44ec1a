-- Primitives for the library's own use. None of them checks its arguments.

-- An offset, code or limit of `corepl/core/abi.py`.
external abi : String -> Int

-- `loop n initial step` folds `step` over 0 .. n-1. Short constant loops are unrolled.
external loop : all a. Int -> a -> (a -> Int -> a) -> a

-- `get` and `subsequence` without their checks.
external itemAt : all a. [a] -> Int -> a
external slice : all a. [a] -> Int -> Int -> [a]

-- One remembered number per sequence. Of Floats it must be their sum, as it is differentiated as
-- that. `recall` gives NaN when there is none.
external recall : all a. [a] -> Float
external remember : all a. [a] -> Float -> ()

-- The distinct values in data of Ints or Bools, each followed by how often it occurs. It is empty
-- when that is not worth knowing.
external tally : all a. [a] -> [Int]

-- Stores a result for every particle that shares the ref, which nothing else may write. It is only
-- a shortcut: the ref may keep what it held.
external publish : all a. Ref (Ref a) -> Ref a -> ()

-- Marks a function as seldom run. Code that is reached only through such functions is compiled
-- quickly, not well.
external seldom : () -> ()

-- Mutable arrays, of which each particle has its own copy. `thaw` and `freeze` copy.
type Buffer a
external thaw : all a. [a] -> Buffer a
external freeze : all a. Buffer a -> [a]
external bufferLength : all a. Buffer a -> Int
external bufferGet : all a. Buffer a -> Int -> a
external bufferSet : all a. Buffer a -> Int -> a -> ()
external sameRef : all a. Ref a -> Ref a -> Bool

-- `outlined f` is `f`, compiled once and shared; other calls are inlined unless they are recursive.
-- It must be used at one type, and a fault inside it has no line of its own.
external outlined : all a. all b. (a -> b) -> a -> b

-- `once f` is `f ()`, computed before any particle starts. `f` is pure and captures no variable.
external once : all a. (() -> a) -> a

-- Whether the compiler knows this number.
external isConstant : all a. a -> Bool

-- `==`, as the test for a shortcut that has the right value but not the right derivative. It is false
-- of a number that is being differentiated.
external happensToEqual : Float -> Float -> Bool

-- Whether the compiler sees that this probability is made from a logit or a logarithm. If so, the
-- others stand for functions of its `Chance`, as `corepl/passes/links.py` lists them.
external isLinked : Float -> Bool
external linkedCheck : Float -> ()
external linkedValue : Float -> Bool -> Float
external linkedFactor : Float -> Bool -> Float
external linkedExponent : Float -> Bool -> Float

-- The parts of `diff`. Between the first two, `perturb x v` is x with the tangent v, and `tangentOf`
-- reads a tangent.
external beginDiff : () -> ()
external endDiff : () -> ()
external perturb : Float -> Float -> Float
external tangentOf : Float -> Float

-- The sum of the absolute values of a number's tangents under every `diff`, so 0 outside them all.
external tangentSize : Float -> Float

-- 64 bits from the running particle's stream, and a new stream from a seed.
external randomBits : () -> Int
external reseed : Int -> ()

-- A number that this run has not given before. Successive ones in a particle increase.
external freshInt : () -> Int

-- Whether many particles each do the present work, rather than one for all. Work that is costly
-- but optional is then better left undone.
external isCrowded : () -> Bool
-- Whether many particles do the present work, and are also resampled.
external isFiltered : () -> Bool

external andi : Int -> Int -> Int
external ori : Int -> Int -> Int
external xori : Int -> Int -> Int
external floatBits : Float -> Int
external bitsFloat : Int -> Float
external floorf : Float -> Float
external log1p : Float -> Float
external expm1 : Float -> Float
external lgamma : Float -> Float
external positiveLgamma : Float -> Float
external erfc : Float -> Float
external tan : Float -> Float
external atan2f : Float -> Float -> Float

-- The same number, with no derivative.
let heldConstant = lam x. bitsFloat (floatBits x)

-- Whether a number is not being differentiated, nor NaN.
let hasNoDerivative = lam x. happensToEqual x x

-- `suspect number x` precedes the error of a check that has failed. It ends the run with weight
-- zero instead if overflow has spoilt x, which stands for that operand of the model's statement.
external suspect : Int -> Float -> ()

-- The NaN for a number that has no value even in exact arithmetic, so is never put down to overflow.
let mistaken = bitsFloat (abi "nan.mistake")

-- `weighed f` is the log-weight that `f ()` adds, which the particle then does not get.
external weighed : (() -> ()) -> Float

-- Structural equality, and a value as it would be written in a program.
external equal : all a. a -> a -> Bool
external show : all a. a -> String

-- `host name argument` asks the Python side for a service of `corepl/runtime/services.py`.
-- `pureHost` is for those without effects.
external host : all a. String -> a -> String
external pureHost : all a. String -> a -> String
external hostFloat : all a. String -> a -> Float

-- Sums and products that may be regrouped, so that loops over them can use vector instructions.
external addAnyOrder : Float -> Float -> Float
external mulAnyOrder : Float -> Float -> Float

-- A sum that is never regrouped, as the library's other arithmetic may be in a loop that only
-- weighs.
external addInOrder : Float -> Float -> Float

-- The same value, of which the specialiser then knows nothing.
external opaque : all a. a -> a
