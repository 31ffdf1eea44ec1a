-- Infers a tree from an alignment by MCMC. That gives no log Z, which tree_jc.mc does.
--   corepl run tree_mcmc.mc --data ../data/primates.nex -m mcmc-lightweight -p 20000 --runs 4 \
--     --consensus primates.nwk
include "phylo/clade.mc"
include "phylo/tree-prior.mc"
external alignment : Alignment

mexpr
let tree = drawTree (map (lam row. row.name) alignment) (lam. assume (Exponential 5.0)) in
observeAlignment (jukesCantor ()) alignment tree;
tree
