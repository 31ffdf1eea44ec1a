-- The model of birth_death.mc with no extinction.
--   corepl run yule.mc --data ../data/radiation.nwk
include "phylo/birth-death.mc"
external tree : Tree

mexpr
let birth = assume (Gamma 1.0 1.0) in
observeBirthDeath {birth = birth, death = 0.0, sampled = 0.6} tree;
{birth = birth}
