-- Infers a tree and the parameters of the general time-reversible model. A plain filter would soon
-- keep one draw of those, so run it with smc-nested.
--   corepl run tree_gtr.mc --data ../data/primates.nex -m smc-nested
include "phylo/clade.mc"
external alignment : Alignment

mexpr
let frequencies = assume (Dirichlet (make 4 1.0)) in
let exchange = assume (Dirichlet (make 6 1.0)) in
let tree = growTree (gtr frequencies exchange) alignment (lam. assume (Exponential 10.0)) in
{frequencies = frequencies, exchange = exchange, tree = tree}
