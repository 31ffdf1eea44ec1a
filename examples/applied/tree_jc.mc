-- Grows a tree by a filter, under Jukes and Cantor's model. It favours the joins that pay at once,
-- and so misses the primates' clade of Lemur and Tarsius, which tree_mcmc.mc finds.
--   corepl run tree_jc.mc --data ../data/primates.nex --runs 4 --consensus primates.nwk
include "phylo/clade.mc"
external alignment : Alignment

mexpr
growTree (jukesCantor ()) alignment (lam. assume (Exponential 10.0))
