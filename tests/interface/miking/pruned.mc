include "matrix.mc"
include "./small_tree.mc"

-- These shadow the included type and its `Leaf`.
type Tree
con Leaf : {age : Float, seq : [Int]} -> Tree
con Node : {age : Float, seq : [PruneInt], left : Tree, right : Tree} -> Tree

let pi = [0.25, 0.25, 0.25, 0.25]
let q = matrixCreate [4, 4] (create 16 (lam i. if eqi (modi i 5) 0 then -1. else divf 1. 3.))
let getAge = lam n. switch n case Node r then r.age case Leaf r then r.age end
let ctmc = lam i. lam qt : Tensor[Float]. create 4 (lam j. tensorGetExn qt [i, j])

let merge = lam age. lam left. lam right.
  let seq = create 3 (lam. prune (Categorical pi)) in
  iter (lam child.
    let qt = matrixExponential (matrixMulFloat (subf age (getAge child)) q) in
    iteri (lam i : Int. lam site : PruneInt.
      let p1 = ctmc (pruned site) qt in
      match child with Node n then
        let s = get n.seq i in
        cancel (observe (pruned s) (Categorical pi));
        observe (pruned s) (Categorical p1)
      else match child with Leaf l in
        let s = get l.seq i in
        if lti s 4 then observe s (Categorical p1) else ()) seq) [left, right];
  resample;
  Node {age = age, seq = seq, left = left, right = right}

mexpr
let leaves = map (lam seq. Leaf {age = 0., seq = seq}) [[0, 1, 2], [0, 1, 4], [0, 3, 2]] in
match leaves with [a, b, c] in
getAge (merge 0.5 (merge 0.2 a b) c)
