-- Rooted trees. An age is the time before the youngest tip.

type Tree
con Leaf : {name : String, age : Float} -> Tree
con Node : {age : Float, children : [Tree]} -> Tree
