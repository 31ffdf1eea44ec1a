-- A clock tree of five taxa with short inner branches, under Jukes and Cantor's model. A filter
-- that grows it keeps the pairs that fit best so far. Its runs agree, and its log Z is too low.
include "phylo/clade.mc"
external alignment : Alignment

let hasPair = lam a. lam b.
  foldTree (lam found. lam clade.
    let names = tipNames clade in
    found || names == [a, b] || names == [b, a]) false

mexpr
let tree = growTree (jukesCantor ()) alignment (lam. assume (Exponential 10.0)) in
{height = treeAge tree, paired = hasPair "a" "b" tree}
