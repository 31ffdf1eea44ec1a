-- Infers a tree under Jukes and Cantor's model. On the primates, the true log Z is -6485.54.
-- A plain filter favours the joins that pay at once, and so misses the clade of Lemur and Tarsius.
--   corepl run tree_jc.mc --data ../data/primates.nex --consensus primates.nwk
include "phylo/clade.mc"
external alignment : Alignment

mexpr
growTree (jukesCantor ()) alignment (lam. assume (Exponential 10.0))
