-- Counts from three equally common sources. The six labellings are equal modes, and all count in Z.
external counts : [Int]
mexpr
let rates = create 3 (lam. assume (LogNormal 3.0 2.0)) in
for_ counts (lam count.
  let source = assume (Categorical [1.0, 1.0, 1.0]) in
  observe count (Poisson (get rates source)));
{lowest = foldl1 minf rates, highest = foldl1 maxf rates, first = head rates}
