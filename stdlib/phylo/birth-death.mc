-- The constant-rate birth-death process, in which each living species is sampled with
-- probability `sampled`.
include "../math.mc"
include "../internal/special.mc"
include "./tree.mc"

type BirthDeath = {birth : Float, death : Float, sampled : Float}

-- log (e^-rt + sampled birth (1 - e^-rt) / r) for the net rate r, of either sign or 0.
let _logSpread = lam process : BirthDeath. lam age.
  require
    (process.birth >= 0.0 && process.death >= 0.0 &&
     process.sampled > 0.0 && process.sampled <= 1.0)
    "a birth-death process needs rates of at least 0 and a sampled share above 0 and at most 1";
  let net = absf (process.birth - process.death) in
  let span = if net == 0.0 then age * (1.0 - 0.5 * net * age) else negf (expm1 (negf net * age)) / net in
  let seen = process.sampled * process.birth * span in
  if process.birth >= process.death then log (exp (negf net * age) + seen)
  else net * age + log1p seen

-- The log-probability that a lineage alive at `age` leaves a sampled descendant.
let logSurvival = lam process : BirthDeath. lam age. log process.sampled - _logSpread process age

-- The log-probability that a lineage alive at `age` leaves exactly one sampled descendant.
let logOneDescendant = lam process : BirthDeath. lam age.
  log process.sampled - (process.birth - process.death) * age - 2.0 * _logSpread process age

-- log (2^(n-1) / n!), which turns the density of an oriented tree into that of a labelled one.
let logLabellings = lam tips. int2float (tips - 1) * log 2.0 - logFactorial tips

-- The log-density of a labelled binary tree of living species, given a split at its root's age.
let birthDeathLogLikelihood = lam process : BirthDeath. lam root.
  let rootAge = treeAge root in
  let addSplit = lam sum. lam tree.
    switch tree
    case Leaf leaf then
      require (leaf.age <= 1e-3 * rootAge) "a birth-death tree needs all its tips at age 0";
      sum
    case Node node then
      require (length node.children == 2) "a birth-death tree needs two children at every node";
      sum + log process.birth + logOneDescendant process node.age
    end in
  match treeChildren root with [_, _] & children then
    foldl (foldTree addSplit) (2.0 * logOneDescendant process rootAge) children +
    logLabellings (tipCount root)
  else error "a birth-death tree needs two children at every node"

-- Scores the tree given that both lineages from its root left a sampled descendant.
let observeBirthDeath = lam process. lam tree.
  weight (birthDeathLogLikelihood process tree - 2.0 * logSurvival process (treeAge tree))

-- Conditions any process on survival. `survives ()` simulates one lineage from the root; the number
-- of tries until it succeeds has the mean 1 / P(survival), once for each of the root's lineages.
let conditionOnSurvival = lam survives : () -> Bool.
  recursive let tries = lam count.
    if survives () then count
    else if count < 1e7 then tries (count + 1.0)
    else error "conditionOnSurvival: no lineage survived in 10,000,000 tries"
  in weight (log (tries 1.0 * tries 1.0))

utest
  map (lam death. exp (logSurvival {birth = 1.0, death = death, sampled = 1.0} 2.0)) [0.0, 1.0, 2.0]
with [1.0, 1.0 / 3.0, 1.0 / (2.0 * exp 2.0 - 1.0)] using eqSeq (eqfApprox 1e-15)

-- Without deaths, each branch contributes e^(-birth length) and the inner split the birth rate.
utest
  let leaf = lam name. Leaf {name = name, age = 0.0} in
  let pair = Node {age = 1.0, children = [leaf "a", leaf "b"]} in
  birthDeathLogLikelihood {birth = 0.5, death = 0.0, sampled = 1.0}
    (Node {age = 3.0, children = [pair, leaf "c"]})
with log 0.5 - 0.5 * 7.0 + log (4.0 / 6.0) using eqfApprox 1e-14
