-- Tests of stdlib/builtin.mc, which is included everywhere and so holds none itself.

utest (head [1, 2], tail [1, 2], tail "", reverse "abc", set "abc" 1 'x', null "")
with (1, [2], "", "cba", "axc", true)
utest (splitAt "abc" 1, splitAt "abc" 3) with (("a", "bc"), ("abc", ""))
utest [subsequence "abcd" 1 2, subsequence "abcd" 2 9, subsequence "abcd" 4 1] with ["bc", "cd", ""]
utest (mapi muli [5, 6, 7], foldl subi 10 [1, 2], foldr subi 10 [1, 2]) with ([0, 6, 14], 7, 9)
utest
  let seen = ref [] in
  iteri (lam i. lam c. modref seen (snoc (deref seen) (i, c))) "ab";
  deref seen
with [(0, 'a'), (1, 'b')]

utest map float2string [3.0, 0.25, 1e-5, 1e20, negf inf, nan]
with ["3.", "0.25", "1e-05", "1e+20", "-inf", "nan"]
utest (string2float "-2.5E1", map stringIsFloat ["1.", "1e", ""]) with (-25.0, [true, false, false])
utest let a = gensym () in let b = gensym () in (eqsym a a, eqsym a b) with (true, false)
utest sort subi (distinct eqi (create 200 (lam. randIntU -1 2))) with [-1, 0, 1]

let counting = lam. tensorCreateDense [2, 3] (lam index. 10 * get index 0 + get index 1)
let items = lam t. create (foldl muli 1 (tensorShape t)) (tensorLinearGetExn t)

utest (tensorRank (counting ()), items (counting ())) with (2, [0, 1, 2, 10, 11, 12])
utest items (tensorTransposeExn (counting ()) 0 1) with [0, 10, 1, 11, 2, 12]
utest tensorGetExn (tensorCreateDense [] (lam. 'x')) [] with 'x'

-- Views share their elements, and copies do not.
utest
  let t = counting () in
  let copy = tensorCopy t in
  tensorSetExn (tensorSliceExn t [1]) [0] -1;
  tensorSetExn (tensorSubExn t 1 1) [0, 2] -2;
  tensorLinearSetExn (tensorReshapeExn t [3, 2]) 1 -3;
  (items t, tensorEq eqi copy (counting ()), tensorEq eqi copy t)
with ([0, -3, 2, -1, 11, -2], true, false)

utest
  let t = tensorCreateUninitInt [2, 2] in
  tensorIterSlice (lam i. lam row. tensorSetExn row [i] (i + 1)) t;
  tensor2string int2string t
with "[\n\t[1, 0],\n\t[0, 2]\n]"
