-- A birth-death model in which a lineage now and then takes a new birth rate, which its
-- descendants inherit. Lineages that left no sampled descendant are simulated.
include "phylo/tree.mc"
external tree : Tree

let sampled = 0.8
let shift = 0.02
let newBirthRate = lam. assume (Gamma 4.0 0.05)

mexpr
let death = assume (Gamma 2.0 0.025) in

recursive let leavesNoTrace = lam birth. lam age.
  let age = age - assume (Exponential (birth + shift + death)) in
  if age <= 0.0 then not (assume (Bernoulli sampled)) else
  switch assume (Categorical [birth, shift, death])
  case 0 then leavesNoTrace birth age && leavesNoTrace birth age
  case 1 then leavesNoTrace (newBirthRate ()) age
  case _ then true
  end
in

-- Gives the birth rate at the branch's young end.
recursive let follow = lam birth. lam old. lam young.
  let age = old - assume (Exponential (birth + shift)) in
  if age <= young then birth
  else if assume (Bernoulli (shift / (birth + shift))) then follow (newBirthRate ()) age young
  else if leavesNoTrace birth age then weight (log 2.0); follow birth age young
  else weight (negf inf); birth
in

recursive let descend = lam birth. lam parentAge. lam clade.
  let age = treeAge clade in
  let birth = follow birth parentAge age in
  observe 0 (Poisson (death * (parentAge - age)));
  (match clade with Leaf _ then observe true (Bernoulli sampled)
   else observe 0.0 (Exponential birth));
  resample;
  iter (descend birth age) (treeChildren clade)
in

iter (descend (newBirthRate ()) (treeAge tree)) (treeChildren tree);
death
