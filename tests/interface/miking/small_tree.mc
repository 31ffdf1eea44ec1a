-- Declares the type and `Leaf`; the model adds `Node`.
type Tree
con Leaf : {age : Float} -> Tree

let tip = Leaf {age = 0.}
let rho = 0.8

mexpr
thisIsNeverChecked tip
