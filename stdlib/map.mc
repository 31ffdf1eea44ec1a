-- Persistent maps, ordered by a comparison that is negative for "less".
include "./option.mc"
include "./seq.mc"
include "./string.mc"
include "./internal/avl.mc"

type Map k v = {cmp : k -> k -> Int, root : Avl k v}

let mapEmpty : all k. all v. (k -> k -> Int) -> Map k v = lam cmp. {cmp = cmp, root = AvlEmpty ()}
let mapSize : all k. all v. Map k v -> Int = lam m. avlSize m.root
let mapIsEmpty = lam m. mapSize m == 0

-- Inserts a value. If the key is there, its value becomes `f old new`.
let mapInsertWith : all k. all v. (v -> v -> v) -> k -> v -> Map k v -> Map k v =
  lam f. lam key. lam value. lam m. {m with root = avlInsertWith m.cmp f key value m.root}

let mapInsert = lam key. lam value. lam m. mapInsertWith (lam. lam new. new) key value m

let mapFromSeq : all k. all v. (k -> k -> Int) -> [(k, v)] -> Map k v = lam cmp. lam pairs.
  foldl (lam m. lam pair : (k, v). mapInsert pair.0 pair.1 m) (mapEmpty cmp) pairs

let mapRemove : all k. all v. k -> Map k v -> Map k v = lam key. lam m.
  {m with root = avlRemove m.cmp key m.root}

let mapLookup : all k. all v. k -> Map k v -> Option v = lam key. lam m. avlLookup m.cmp key m.root
let mapLookupOr = lam default. lam key. lam m. optionGetOr default (mapLookup key m)
let mapMem = lam key. lam m. optionIsSome (mapLookup key m)

let mapFindExn = lam key. lam m.
  optionGetOrElse (lam. error "mapFindExn: the key is not in the map") (mapLookup key m)

let mapMap : all k. all v. all w. (v -> w) -> Map k v -> Map k w = lam f. lam m.
  {cmp = m.cmp, root = avlMap f m.root}

let mapFoldWithKey : all a. all k. all v. (a -> k -> v -> a) -> a -> Map k v -> a =
  lam f. lam initial. lam m. avlFold f initial m.root

let mapBindings = lam m. mapFoldWithKey (lam s. lam key. lam value. snoc s (key, value)) [] m
let mapKeys = lam m. mapFoldWithKey (lam s. lam key. lam. snoc s key) [] m
let mapValues = lam m. mapFoldWithKey (lam s. lam. lam value. snoc s value) [] m

utest
  let m = mapFromSeq cmpString [("b", 2), ("a", 0), ("c", 3), ("a", 1)] in
  (mapBindings m, mapLookup "d" m, mapLookupOr 9 "d" m, mapFindExn "c" m, mapMem "a" m,
   mapValues (mapMap negi (mapInsertWith subi "b" 5 m)), mapIsEmpty m)
with ([("a", 1), ("b", 2), ("c", 3)], None (), 9, 3, true, [-1, 3, -3], false)

-- A tree of 500 keys is at most 12 high.
utest
  let full = mapFromSeq subi (create 1000 (lam i. (modi (i * 383) 1000, i))) in
  let odd = foldl (lam m. lam key. mapRemove key m) full (range 0 2000 2) in
  (mapSize full, mapKeys odd, avlHeight odd.root <= 12)
with (1000, range 1 1000 2, true)
