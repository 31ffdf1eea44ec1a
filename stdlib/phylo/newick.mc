-- Trees as Newick text.
include "../string.mc"
include "./tree.mc"

-- A name, quoted if need be. An underscore is no space to the reader, so it stays bare, as in a
-- consensus tree.
let _newickName = lam name.
  if not (null name) && forAll (lam c. isAlphanum c || any (eqc c) "_.|/+-") name then name
  else "'" ++ joinMap (lam c. if eqc c '\'' then "''" else [c]) name ++ "'"

let toNewick = lam root.
  recursive
    let write = lam text : String. lam tree.
      switch tree
      case Leaf leaf then text ++ _newickName leaf.name
      case Node node then snoc (branches (snoc text '(') node.age node.children) ')'
      end
    let branches = lam text. lam age. lam children.
      match children with earlier ++ [child] then
        let text = if null earlier then text else snoc (branches text age earlier) ',' in
        let text = write text child in
        if age == age then text ++ cons ':' (float2string (age - treeAge child)) else text
      else text
  in snoc (write "" root) ';'

utest
  let leaf = lam name. Leaf {name = name, age = 0.0} in
  let pair = Node {age = 0.25, children = [leaf "Pan_paniscus", leaf "Homo sapiens"]} in
  toNewick (Node {age = 1.5, children = [pair, leaf "Bonaparte's (gull)"]})
with "((Pan_paniscus:0.25,'Homo sapiens':0.25):1.25,'Bonaparte''s (gull)':1.5);"
