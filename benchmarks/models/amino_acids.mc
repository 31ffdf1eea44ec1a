-- Tree inference on proteins, under a given reversible model of the 20 amino acids.
include "matrix.mc"
include "ext/matrix-ext.mc"
include "../../examples/parts/forest.mc"

external frequencies : [Float]
external rates : [[Float]]
external proteins : [[Int]]

type Clade
con Tip : [Int] -> Clade
con Fork : {age : Float, ancestor : [PruneInt]} -> Clade

let after = matrixExponentials (matrixCreate [20, 20] (join rates))

let transitions = lam time.
  let p = after time in
  create 20 (lam i. create 20 (lam j. tensorGetExn p [i, j]))

let tip = lam residues.
  iter (lam residue. observe residue (Categorical frequencies)) residues;
  Tip residues

let joinClades = lam age. lam daughters : [Clade].
  let ancestor : [PruneInt] =
    create (length (head proteins)) (lam. prune (Categorical frequencies)) in
  iter (lam daughter.
    switch daughter
    case Tip residues then
      let p = transitions age in
      iter2 (lam residue. lam parent.
        observe residue (Categorical (get p (pruned parent)));
        cancel (observe residue (Categorical frequencies)))
        residues ancestor
    case Fork fork then
      let p = transitions (age - fork.age) in
      iter2 (lam child. lam parent.
        observe (pruned child) (Categorical (get p (pruned parent)));
        cancel (observe (pruned child) (Categorical frequencies)))
        fork.ancestor ancestor
    end) daughters;
  Fork {age = age, ancestor = ancestor}

mexpr
coalesce joinClades 0.0 (map tip proteins)
