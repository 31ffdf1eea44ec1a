-- Persistent ordered sets.
include "./map.mc"

type Set a = Map a ()

let setEmpty : all a. (a -> a -> Int) -> Set a = mapEmpty
let setInsert = lam x. lam s. mapInsert x () s
let setOfSeq = lam cmp. lam xs. foldl (lam s. lam x. setInsert x s) (setEmpty cmp) xs
let setRemove : all a. a -> Set a -> Set a = mapRemove
let setMem : all a. a -> Set a -> Bool = mapMem
let setSize : all a. Set a -> Int = mapSize
let setIsEmpty : all a. Set a -> Bool = mapIsEmpty
let setToSeq : all a. Set a -> [a] = mapKeys

let setFold : all a. all b. (b -> a -> b) -> b -> Set a -> b = lam f. lam initial. lam s.
  mapFoldWithKey (lam acc. lam x. lam. f acc x) initial s

let setUnion = lam s. lam t. setFold (lam union. lam x. setInsert x union) s t
let setSubtract = lam s. lam t. setFold (lam rest. lam x. setRemove x rest) s t
let setIntersect = lam s. lam t. setSubtract s (setSubtract s t)

utest
  let s = setOfSeq subi [3, 1, 2, 3] in
  let t = setOfSeq subi [2, 5, 3] in
  (map setToSeq [setUnion s t, setIntersect s t, setSubtract s t], setSize s, setMem 5 s,
   setFold addi 0 t)
with ([[1, 2, 3, 5], [2, 3], [1]], 3, false, 10)
