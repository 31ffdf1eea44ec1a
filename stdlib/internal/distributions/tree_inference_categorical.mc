-- One of `sets`, chosen by its weight.
include "../choices.mc"
include "../weights.mc"

let treeInferenceCategoricalFamily = {
  check = lam weights. lam sets : [[Int]].
    let total = totalWeight weights in
    requireOf [(0, total)] (length weights == length sets && total > 0.0)
      "TreeInferenceCategorical: each set needs a finite weight, none negative and one positive",
  sample = lam weights. lam sets : [[Int]]. itemAt sets (drawIndex weights),
  logDensity = lam weights. lam sets : [[Int]]. lam x.
    let matching = lam i. if equal (itemAt sets i) x then itemAt weights i else 0.0 in
    log (sumOver (length sets) matching / totalWeight weights),
  mean = lam weights : [Float]. lam sets : [[Int]]. error "TreeInferenceCategorical has no mean",
  fromChoices = lam choose. lam weights. lam sets : [[Int]].
    chosenItem sets (chooseIndex choose weights)
}

let family = treeInferenceCategoricalFamily
