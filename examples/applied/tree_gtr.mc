-- Infers a tree and the parameters of the general time-reversible model. On the primates, the true
-- log Z is -6016.50. A plain filter soon keeps one draw of the parameters, and is hundreds too low.
--   corepl run tree_gtr.mc --data ../data/primates.nex
include "phylo/clade.mc"
external alignment : Alignment

mexpr
let frequencies = assume (Dirichlet (make 4 1.0)) in
let exchange = assume (Dirichlet (make 6 1.0)) in
let tree = growTree (gtr frequencies exchange) alignment (lam. assume (Exponential 10.0)) in
{frequencies = frequencies, exchange = exchange, tree = tree}
