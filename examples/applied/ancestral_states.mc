-- The first 20 bases of the common ancestor on a fixed tree, with rates that vary between sites.
--   corepl run ancestral_states.mc --data tree=../data/primates.nwk \
--     --data alignment=../data/primates.nex -p 1000
include "phylo/clade.mc"
external tree : Tree
external alignment : Alignment

mexpr
let model = withGammaRates 0.5 4 (hky (baseFrequencies alignment) 10.0) in
let root = observeAlignment model alignment tree in
dnaString (subsequence (rootSites root) 0 20)
