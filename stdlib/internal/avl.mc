-- Persistent search trees in which the heights of siblings differ by at most one.
include "../option.mc"

type Avl k v
con AvlEmpty : all k. all v. () -> Avl k v
con AvlNode : all k. all v.
  {left : Avl k v, key : k, value : v, right : Avl k v, height : Int, size : Int} -> Avl k v

let avlHeight = lam tree. match tree with AvlNode node then node.height else 0
let avlSize = lam tree. match tree with AvlNode node then node.size else 0

let avlNode = lam left. lam key. lam value. lam right.
  let height = if avlHeight left > avlHeight right then avlHeight left else avlHeight right in
  AvlNode {left = left, key = key, value = value, right = right, height = height + 1,
           size = avlSize left + avlSize right + 1}

-- Joins trees whose heights differ by at most two.
let avlBalance = lam left. lam key. lam value. lam right.
  if avlHeight left > avlHeight right + 1 then
    match left with AvlNode child in
    if avlHeight child.left >= avlHeight child.right
    then avlNode child.left child.key child.value (avlNode child.right key value right)
    else
      match child.right with AvlNode inner in
      avlNode (avlNode child.left child.key child.value inner.left) inner.key inner.value
        (avlNode inner.right key value right)
  else if avlHeight right > avlHeight left + 1 then
    match right with AvlNode child in
    if avlHeight child.right >= avlHeight child.left
    then avlNode (avlNode left key value child.left) child.key child.value child.right
    else
      match child.left with AvlNode inner in
      avlNode (avlNode left key value inner.left) inner.key inner.value
        (avlNode inner.right child.key child.value child.right)
  else avlNode left key value right

let avlLookup = lam cmp. lam key. lam root.
  recursive let search = lam tree.
    match tree with AvlNode node then
      let order = cmp key node.key in
      if order == 0 then Some node.value else search (if order < 0 then node.left else node.right)
    else None ()
  in search root

let avlInsertWith = lam cmp. lam combine. lam key. lam value. lam root.
  recursive let insert = lam tree.
    match tree with AvlNode node then
      let order = cmp key node.key in
      if order == 0 then AvlNode {node with value = combine node.value value} else
      avlBalance (if order < 0 then insert node.left else node.left) node.key node.value
        (if order > 0 then insert node.right else node.right)
    else avlNode tree key value tree
  in insert root

let avlRemove = lam cmp. lam key. lam root.
  recursive
    let first = lam node. match node.left with AvlNode next then first next else node
    let remove = lam key. lam tree.
      match tree with AvlNode node then
        let order = cmp key node.key in
        let rebuild = lam left. lam top. lam right. avlBalance left top.key top.value right in
        if order != 0 then
          rebuild (if order < 0 then remove key node.left else node.left) node
            (if order > 0 then remove key node.right else node.right)
        else match node.right with AvlNode right then
          let next = first right in rebuild node.left next (remove next.key node.right)
        else node.left
      else tree
  in remove key root

-- Folds over a tree. This and the next visit the keys in increasing order.
let avlFold = lam f. lam initial. lam root.
  recursive let visit = lam acc. lam tree.
    match tree with AvlNode node
    then visit (f (visit acc node.left) node.key node.value) node.right
    else acc
  in visit initial root

let avlMap = lam f. lam root.
  recursive let visit = lam tree.
    match tree with AvlNode node
    then avlNode (visit node.left) node.key (f node.value) (visit node.right)
    else AvlEmpty ()
  in visit root
