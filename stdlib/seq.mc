-- Sequences. A function of two sequences stops at the end of the shorter.
include "./option.mc"
include "./bool.mc"
include "./internal/machine.mc"

let make = lam n. lam x. create n (lam. x)
let last = lam s. if null s then error "last of an empty sequence" else itemAt s (length s - 1)
let init = lam s. if null s then s else slice s 0 (length s - 1)
let toList = lam s. s
let toRope = lam s. s
let for_ = lam s. lam f. iter f s

let range = lam from. lam to. lam step.
  if step == 0 then error "range: the step must not be 0" else
  let count = divi (to - from + step - (if step > 0 then 1 else -1)) step in
  create (if count > 0 then count else 0) (lam i. from + i * step)

utest (make 2 'a', last [1, 2], init [1, 2]) with ("aa", 2, [1])
utest [range 0 5 2, range 0 4 2, range 5 3 1, range 3 0 -1] with [[0, 2, 4], [0, 2], [], [3, 2, 1]]

-- Folds

let foldl1 = lam f. lam s. foldl f (head s) (tail s)
let foldr1 = lam f. lam s. foldr f (last s) (init s)

let foldli = lam f. lam initial. lam s.
  loop (length s) initial (lam acc. lam i. f acc i (itemAt s i))

let mapAccumL : all a. all b. all c. (c -> a -> (c, b)) -> c -> [a] -> (c, [b]) =
  lam f. lam initial. lam s.
  foldl (lam state : (c, [b]). lam x. match f state.0 x with (acc, y) in (acc, snoc state.1 y))
    (initial, []) s

let mapAccumR = lam f. lam initial. lam s.
  match mapAccumL f initial (reverse s) with (acc, ys) in (acc, reverse ys)

let join = lam parts. foldl concat [] parts
let joinMap = lam f. lam s. join (map f s)

let seqJoin = lam separator. lam parts.
  if null parts then []
  else foldl1 (lam joined. lam part. concat (concat joined separator) part) parts

utest (foldl1 subi [10, 3, 2], foldr1 subi [10, 3, 2]) with (5, 9)
utest foldli (lam sum. lam i. lam x. sum + i * x) 0 [5, 6, 7] with 20
utest mapAccumL (lam sum. lam x. (sum + x, sum)) 0 [1, 2, 3] with (6, [0, 1, 3])
utest mapAccumR (lam sum. lam x. (sum + x, sum)) 0 [1, 2, 3] with (6, [5, 3, 0])
utest (joinMap (make 2) "ab", seqJoin ", " ["a", "", "b"], seqJoin "," [])
with ("aabb", "a, , b", "")

-- Two sequences

let _shorter = lam s. lam t. if length t < length s then length t else length s

let zipWithIndex = lam f. lam s. lam t. create (_shorter s t) (lam i. f i (itemAt s i) (itemAt t i))
let zipWith = lam f. lam s. lam t. zipWithIndex (lam. f) s t
let zip = lam s. lam t. zipWith (lam x. lam y. (x, y)) s t

let unzip : all a. all b. [(a, b)] -> ([a], [b]) = lam pairs.
  (map (lam pair : (a, b). pair.0) pairs, map (lam pair : (a, b). pair.1) pairs)

let foldl2 = lam f. lam initial. lam s. lam t.
  loop (_shorter s t) initial (lam acc. lam i. f acc (itemAt s i) (itemAt t i))

let iter2 : all a. all b. (a -> b -> ()) -> [a] -> [b] -> () = lam f. lam s. lam t.
  foldl2 (lam. f) () s t

utest unzip (zip [1, 2, 3] "ab") with ([1, 2], "ab")
utest zipWithIndex (lam i. lam x. lam y. i + x * y) [1, 2] [3, 4, 5] with [3, 9]
utest foldl2 (lam sum. lam x. lam y. sum + x * y) 0 [1, 2, 3] [4, 5] with 14
utest
  let sum = ref 0 in iter2 (lam x. lam y. modref sum (deref sum + x * y)) [1, 2] [3, 4]; deref sum
with 11

-- Searching. The predicate is not called once the answer is known.

let any = lam p. lam s. foldl (lam found. lam x. found || p x) false s
let forAll = lam p. lam s. foldl (lam holds. lam x. holds && p x) true s

let findi = lam p. lam s.
  recursive let search = lam i.
    if i == length s then None () else if p (itemAt s i) then Some i else search (i + 1)
  in search 0

let index = findi
let find = lam p. lam s. optionMap (itemAt s) (findi p s)
let filter = lam p. lam s. foldl (lam kept. lam x. if p x then snoc kept x else kept) [] s

let partition : all a. (a -> Bool) -> [a] -> ([a], [a]) = lam p. lam s.
  foldl (lam parts : ([a], [a]). lam x.
    if p x then (snoc parts.0 x, parts.1) else (parts.0, snoc parts.1 x)) ([], []) s

let mapOption = lam f. lam s. foldl (lam kept. lam x. optionMapOr kept (snoc kept) (f x)) [] s
let filterOption = lam s. mapOption (lam o. o) s

let distinct = lam eq. lam s.
  foldl (lam kept. lam x. if any (eq x) kept then kept else snoc kept x) [] s

utest [any (lti 2) [1, 3], any (lti 3) [1, 3], forAll (lti 2) [1, 3], forAll (lti 0) [1, 3]]
with [true, false, false, true]
utest [index (lti 4) [3, 5, 7], find (lti 4) [3, 5, 7], find (lti 9) [3]]
with [Some 1, Some 5, None ()]
utest (filter (lti 2) [3, 1, 4], partition (lti 2) [3, 1, 4]) with ([3, 4], ([3, 4], [1]))
utest filterOption [Some 1, None (), Some 2] with [1, 2]
utest distinct eqc "abacb" with "abc"

-- Comparing

let _agree = lam eq. lam s. lam t. foldl2 (lam same. lam x. lam y. same && eq x y) true s t
let eqSeq = lam eq. lam s. lam t. length s == length t && _agree eq s t
let isPrefix = lam eq. lam part. lam s. length part <= length s && _agree eq part s

let isSuffix = lam eq. lam part. lam s.
  length part <= length s && _agree eq part (slice s (length s - length part) (length part))

-- Compares two sequences. The shorter comes first.
let seqCmp = lam cmp. lam s. lam t.
  foldl2 (lam order. lam x. lam y. if order == 0 then cmp x y else order) (length s - length t) s t

let min = lam cmp. lam s.
  if null s then None () else Some (foldl1 (lam best. lam x. if cmp x best < 0 then x else best) s)

let max = lam cmp. lam s. min (lam x. lam y. cmp y x) s

-- A stable merge sort.
let sort = lam cmp. lam s.
  recursive
    let merge = lam merged. lam left. lam right.
      if null left then concat merged right
      else if null right then concat merged left
      else if cmp (head right) (head left) < 0
      then merge (snoc merged (head right)) left (tail right)
      else merge (snoc merged (head left)) (tail left) right
    let sorted = lam part.
      if length part < 2 then part else
      match splitAt part (divi (length part) 2) with (left, right) in
      merge [] (sorted left) (sorted right)
  in sorted s

utest [eqSeq eqc "ab" "ab", eqSeq eqc "ab" "abc", isPrefix eqc "ab" "abc", isSuffix eqc "ab" "abc"]
with [true, false, true, false]
utest isSuffix eqc "bc" "abc" with true
utest [seqCmp subi [9] [1, 1], seqCmp subi [1, 5] [1, 2], seqCmp subi [1] [1]] with [-1, 3, 0]
utest [min subi [2, 1, 3], max subi [2, 1, 3], min subi []] with [Some 1, Some 3, None ()]
utest sort (lam x. lam y. divi x 10 - divi y 10) [31, 12, 30, 11, 20] with [12, 11, 20, 31, 30]
