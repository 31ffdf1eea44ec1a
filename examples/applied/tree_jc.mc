-- Infers a tree from an alignment under Jukes and Cantor's model.
--   corepl run tree_jc.mc --data ../data/primates.nex --runs 4 --consensus primates.nwk
include "phylo/clade.mc"
external alignment : Alignment

mexpr
growTree (jukesCantor ()) alignment (lam. assume (Exponential 10.0))
