-- A value that may be missing, and one of two values.
include "./bool.mc"

type Option a
con Some : all a. a -> Option a
con None : all a. () -> Option a

type Either a b
con Left : all a. all b. a -> Either a b
con Right : all a. all b. b -> Either a b

let optionBind = lam o. lam f. match o with Some x then f x else None ()
let optionMap = lam f. lam o. optionBind o (lam x. Some (f x))
let optionMapOr = lam default. lam f. lam o. match o with Some x then f x else default
let optionGetOrElse = lam default. lam o. match o with Some x then x else default ()
let optionGetOr = lam default. lam o. optionGetOrElse (lam. default) o
let optionIsSome = lam o. match o with Some _ then true else false
let optionIsNone = lam o. not (optionIsSome o)

utest map (optionMap (addi 1)) [Some 1, None ()] with [Some 2, None ()]
utest optionBind (Some 1) (lam x. if x > 0 then None () else Some x) with None ()
utest map (optionGetOr 7) [Some 1, None ()] with [1, 7]
utest optionGetOrElse (lam. error "not needed") (Some 1) with 1
utest map (optionMapOr 0 negi) [Some 1, None ()] with [-1, 0]
utest (optionIsSome (Some 1), optionIsNone (Some 1)) with (true, false)
