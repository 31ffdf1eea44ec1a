-- What each form of the language means. `hide` keeps the specialiser from folding a case away.
include "internal/machine.mc"

let hide = opaque

/- Comments /- nest -/, and "quotes" or -- mean nothing inside. -/
utest [1., 1e-3, -2.5E4, 2.e1] with [1.0, 0.001, -25000.0, 20.0]
utest map char2int "\n\t\r\\\'\"\?é" with [10, 9, 13, 92, 39, 34, 63, 233]
utest let #var"two words" = 2 in #var"two words" with 2
utest let x = 1 in #var"x" with 1
utest negi-1 with 1
utest (lam x.0.5) 1 with 0.5
utest ((1, (2, {x = 3})), 4).0.1.1.x with 3
utest {end = 1, type = 2, Upper = 3, #label"a b" = 4}.#label"a b" with 4
utest {resample = 1, end = 2}.end with 2
utest let _ = 1 in (lam _. lam. 2) 0 0 with 2

-- Operators
utest 1 + hide 2 * 3 - 4 / 2 with 5
utest hide 10 - 3 - 2 with 5
utest hide -7 / 2 with -3
utest hide -7 % 2 with -1
utest hide 7.0 / 2.0 with 3.5
utest let x = hide 2.0 in -x * 3.0 - -1.0 with -5.0
utest let x = hide 2 in 1 - (x - 3) with 2
utest hide 1 < 2 && hide 2.0 >= 2.0 || false with true
utest !(hide 1 == 2) && hide 'a' != 'b' with true
utest hide [1] ++ [2] ++ [3] with [1, 2, 3]
utest hide "ab" == "ab" && Some (hide 1) != None () with true
utest map (lam p. p.0 == p.1) (hide [(true, true), (true, false), (false, false)])
with [true, false, true]
utest (hide [1, 2] == [1, 2], hide [1, 2] == [1], hide [1.0] != [2.0]) with (true, false, true)
utest hide nan == nan with false
utest hide nan != nan with true
utest hide false && error "not reached" with false
utest hide true || error "not reached" with true
utest 1 + if hide true then 2 else 3 with 3
utest let half = lam a. lam b. a / b in half (hide 7) 2 with 3

-- Records
utest {{a = 1, b = "x"} with a = hide 2} with {b = "x", a = 2}
utest let age = lam r. r.age in (age {age = 1}, age {age = 2.0, name = "x"}) with (1, 2.0)
utest (hide 1,).0 with 1

-- Patterns
type Shape
con Circle : Int -> Shape
con Box : {width : Int, height : Int} -> Shape
con Dot : () -> Shape

let size = lam shape.
  switch hide shape
  case Circle (0 | 1) | Dot () then 0
  case Circle r | Box {width = r, height = 1} then r
  case Box (box & {width = !0}) then box.width * box.height
  case _ then -1
  end

utest map size [Dot (), Circle 1, Circle 5] with [0, 0, 5]
utest map (lam w. size (Box {width = w, height = 1})) [0, 7] with [0, 7]
utest map (lam w. size (Box {width = w, height = 3})) [0, 2] with [-1, 6]

let ends = lam s. match hide s with [a] ++ middle ++ [b, c] then (a, middle, b, c) else (0, s, 0, 0)
utest ends [1, 2, 3, 4, 5] with (1, [2, 3], 4, 5)
utest ends [1, 2, 3] with (1, [], 2, 3)
utest ends [1, 2] with (0, [1, 2], 0, 0)
utest match hide "abc" with "ab" ++ rest then rest else "no" with "c"
utest match hide "abc" with rest ++ "bd" then rest else "no" with "no"
utest match hide [1] with [] then 0 else 1 with 1
utest match hide (1, 2, 3) with (a, b) in a + b with 3
utest match hide (false, 'x') with (false, 'x') then 1 else 0 with 1
utest match hide (1, 2, 3) with (0, a, b) | (1, b, a) in (a, b) with (3, 2)
utest match hide 1 with !_ then 0 else 1 with 1

-- A second declaration of a name is a new type.
let old = Dot ()
let isOld = lam shape. match shape with Dot _ then true else false
con Dot : () -> Shape
utest (isOld (hide old), isOld (hide (Dot ()))) with (true, false)

con Laplace : Int -> Shape
utest match hide (Laplace 3) with Laplace n in n with 3

-- Structural equality
type Chain
con Last : Float -> Chain
con Link : (Chain, String) -> Chain
let chain = lam n. lam x. loop (hide n) (Last x) (lam rest. lam. Link (rest, "a"))
utest map (lam other. chain 100000 1.0 == other) [chain 100000 1.0, chain 99999 1.0, chain 100000 2.0]
with [true, false, false]
utest [chain 1 nan == chain 1 nan, chain 1 0.0 == Link (Last -0.0, "a"), chain 1 0.0 == Link (Last 0.0, "")]
with [false, true, false]
utest [hide {a = [[1], []], b = ()} == {a = [[1], []], b = ()}, hide ([], 1) == ("a", 1), hide [] == []]
with [true, false, true]
utest [ref (hide 1) == ref 1, ref (hide 1) == ref 2, hide (Some 1) == None ()] with [true, false, false]
utest
  let square = tensorCreateDense [2, 2] (lam index. get index 1) in
  [tensorSliceExn square [0] == tensorSliceExn square [1], square == tensorTransposeExn square 0 1]
with [true, false]

-- Recursion
recursive
let even = lam n. n == 0 || odd (n - 1)
let odd = lam n. n != 0 && even (n - 1)
end
utest even (hide 1000001) with false

-- Order of effects
let traced = lam run.
  let trace = ref "" in
  run (lam letter. modref trace (snoc (deref trace) letter));
  deref trace

utest traced (lam say. [say 'a', say 'b']; {y = say 'c', x = say 'd'}; ()) with "abcd"
utest traced (lam say. (lam. lam. say 'c') (say 'a') (say 'b')) with "abc"
utest traced (lam say. (say 'a'; lam. say 'c'; lam. say 'e') (say 'b') (say 'd')) with "abcde"
utest traced (lam say. and (say 'a'; false) (say 'b'; true); ()) with "ab"
utest let r = ref 1 in let before = deref r in modref r (hide 2); before + deref r with 3

utest 1.0 with 1.05 using eqfApprox 0.1
utest logObserve (Exponential 2.0) (hide 0.0) with log 2.0 using eqfApprox 1e-12
