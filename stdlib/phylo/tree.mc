-- Rooted trees. An age is the time before the youngest tip, or NaN in a tree whose file gives no
-- branch lengths.
include "../seq.mc"

type Tree
con Leaf : {name : String, age : Float} -> Tree
con Node : {age : Float, children : [Tree]} -> Tree

let treeAge = lam tree.
  let age =
    switch tree
    case Leaf leaf then leaf.age
    case Node node then node.age
    end in
  if age == age then age else error "this needs branch lengths, but the tree has none"

let treeChildren = lam tree. match tree with Node node then node.children else []

-- Folds over every subtree, parents before their children.
let foldTree = lam f. lam initial. lam root.
  recursive let visit = lam acc. lam tree. foldl visit (f acc tree) (treeChildren tree)
  in visit initial root

let tipNames = lam root.
  foldTree (lam names. lam tree. match tree with Leaf leaf then snoc names leaf.name else names)
    [] root

let tipCount = lam root. length (tipNames root)

-- The sum of the lengths of all branches.
let treeLength = lam root.
  foldTree (lam sum. lam tree.
    foldl (lam sum. lam child. sum + (treeAge tree - treeAge child)) sum (treeChildren tree))
    0.0 root

utest
  let leaf = lam name. lam age. Leaf {name = name, age = age} in
  let pair = Node {age = 1.0, children = [leaf "a" 0.0, leaf "b" 0.5]} in
  let tree = Node {age = 3.0, children = [pair, leaf "c" 0.0]} in
  (treeAge tree, tipNames tree, tipCount tree, treeLength tree)
with (3.0, ["a", "b", "c"], 3, 6.5)
