include "common.mc"
include "seq.mc"

let numtopics = 2
let vocabsize = 3
let numdocs = 2
let docs : [Int] = [0, 0, 1, 2, 2, 1]
let docids : [Int] = [0, 0, 0, 1, 1, 1]

mexpr
let alpha : [Float] = make numtopics 1. in
let beta : [Float] = make vocabsize 0.5 in
let phi = create numtopics (lam. assume (Dirichlet beta)) in
let theta = create numdocs (lam. assume (Dirichlet alpha)) in
iteri (lam w. lam word.
  let z = assume (Categorical (get theta (get docids w))) in
  observe word (Categorical (get phi z))) docs;
theta
