include "math.mc"
include "./small_tree.mc"

con Node : {left : Tree, right : Tree, age : Float} -> Tree

let getAge = lam n. match n with Node r then r.age else
                 match n with Leaf r then r.age else
                 never

let tree = Node {left = Node {left = tip, right = tip, age = 1.}, right = tip, age = 2.5}

let crbd: Tree -> Float -> Float = lam tree: Tree. lam rho: Float.
  let lambda = assume (Uniform 0.2 0.6) in
  let mu = 0.2 in

  recursive
  let goesUndetected = lam startTime: Float.
    let t = assume (Exponential (addf lambda mu)) in
    let currentTime = subf startTime t in
    if ltf currentTime 0. then not (assume (Bernoulli rho))
    else
      let speciation = assume (Bernoulli (divf lambda (addf lambda mu))) in
      if not speciation then true
      else and (goesUndetected currentTime) (goesUndetected currentTime)
  in

  recursive
  let simBranch = lam n: Int. lam startTime: Float. lam stopTime: Float.
    if eqi n 0 then 0.
    else
      let currentTime = assume (Uniform stopTime startTime) in
      if goesUndetected currentTime then
        addf (log 2.) (simBranch (subi n 1) startTime stopTime)
      else negf inf
  in

  recursive
  let simTree = lam tree: Tree. lam parent: Tree.
    let duration = subf (getAge parent) (getAge tree) in
    let n = assume (Poisson (mulf lambda duration)) in
    weight (simBranch n (getAge parent) (getAge tree));
    observe 0 (Poisson (mulf mu duration));
    (match tree with Node _ then observe 0. (Exponential lambda)
     else observe true (Bernoulli rho));
    resample;
    match tree with Node { left = left, right = right } then
      simTree left tree; simTree right tree
    else ()
  in

  match tree with Node { left = left, right = right } in
  simTree left tree;
  simTree right tree;
  lambda

mexpr
crbd tree rho
