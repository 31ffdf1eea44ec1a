-- Clades whose ancestral sequences are pruned. The root of each clade carries the stationary
-- prior until it is joined, so a particle's weight is always the likelihood of its forest.
include "../int.mc"
include "./characters.mc"
include "./substitution.mc"
include "./tree.mc"
include "../internal/special.mc"

-- The least site of a sequence, and the states that each site from there to the greatest allows.
type SiteRange = {first : Int, allowed : [Int]}

type CladeRoot
con ObservedRoot : {sites : [Int], range : SiteRange, logLikelihood : Float} -> CladeRoot
con HiddenRoot : [PruneInt] -> CladeRoot

-- Its data has `states` states, and is of the same kind as the site `example`.
type Clade = {tree : Tree, root : CladeRoot, states : Int, example : Int}

let _rangeOf = lam model : Substitution. lam sites.
  if null sites then {first = 0, allowed = []} else
  let first = foldl mini (head sites) sites in
  {first = first, allowed = create (foldl maxi first sites - first + 1) (lam i.
     statesAllowed (length model.frequencies) (first + i))}

-- The probability of each site in the range, given that of each hidden state.
let _siteProbabilities = lam model : Substitution. lam range : SiteRange. lam hidden.
  let n = length model.frequencies in
  let ofState = create n (lam state.
    sumOver (length hidden / n) (lam category. itemAt hidden (n * category + state))) in
  map (lam allowed. sumOver n (lam state. if siteAllows allowed state then itemAt ofState state else 0.0))
    range.allowed

let tipClade : Substitution -> String -> Float -> [Int] -> Clade =
  lam model. lam name. lam age. lam sites.
  let range = _rangeOf model sites in
  let logs = map log (_siteProbabilities model range model.frequencies) in
  let logLikelihood = foldl (lam sum. lam site. sum + itemAt logs (site - range.first)) 0.0 sites in
  weight logLikelihood;
  {tree = Leaf {name = name, age = age},
   root = ObservedRoot {sites = sites, range = range, logLikelihood = logLikelihood},
   states = length model.frequencies, example = range.first}

let _cladeSites = lam clade : Clade.
  switch clade.root
  case ObservedRoot tip then length tip.sites
  case HiddenRoot states then length states
  end

let joinClades : Substitution -> Float -> [Clade] -> Clade = lam model. lam age. lam daughters.
  let prior = stationary model in
  let sites = _cladeSites (head daughters) in
  let ancestor : [PruneInt] = create sites (lam. prune (Categorical prior)) in
  iter (lam daughter : Clade.
    (if _cladeSites daughter != sites then error "the sequences differ in length" else ());
    let rows = transitionRows model (age - treeAge daughter.tree) in
    switch daughter.root
    case ObservedRoot tip then
      let chances = map (_siteProbabilities model tip.range) rows in
      weight (negf tip.logLikelihood);
      iter2 (lam site. lam parent : PruneInt.
        weight (log (get (get chances (pruned parent)) (site - tip.range.first))))
        tip.sites ancestor
    case HiddenRoot states then
      iter2 (lam child : PruneInt. lam parent : PruneInt.
        observe (pruned child) (Categorical (get rows (pruned parent)));
        cancel (observe (pruned child) (Categorical prior)))
        states ancestor
    end) daughters;
  {tree = Node {age = age, children = map (lam daughter : Clade. daughter.tree) daughters},
   root = HiddenRoot ancestor, states = length model.frequencies, example = (head daughters).example}

-- The sequence at a clade's root, drawn from its posterior if it is hidden.
let rootSites = lam clade : Clade.
  switch clade.root
  -- A copy, since equal sites are merged only while no computed sequence can stand for a tip's.
  case ObservedRoot tip then map (lam site. site) tip.sites
  case HiddenRoot states then
    map (lam state : PruneInt. siteOfState clade.example (pruned state % clade.states)) states
  end

-- Scores the alignment on a given tree, matching tips to sequences by name. Sequences that name no
-- tip are left out.
let observeAlignment : Substitution -> Alignment -> Tree -> Clade =
  lam model. lam alignment. lam root.
  recursive let visit = lam tree.
    switch tree
    case Leaf leaf then tipClade model leaf.name leaf.age (sitesOf alignment leaf.name)
    case Node node then joinClades model node.age (map visit node.children)
    end
  in visit root

let _without = lam items. lam i.
  concat (subsequence items 0 i) (subsequence items (i + 1) (length items))

-- Draws a tree for the alignment by joining a random pair of clades at a time, with a checkpoint
-- after each join. `wait k` draws the time to the next join while there are k clades.
let growTree : Substitution -> Alignment -> (Int -> Float) -> Tree =
  lam model. lam alignment. lam wait.
  recursive let grow = lam age. lam forest : [Clade].
    let count = length forest in
    if count == 1 then (head forest).tree else
    let i = assume (UniformDiscrete 0 (count - 1)) in
    let others = _without forest i in
    let j = assume (UniformDiscrete 0 (count - 2)) in
    let age = age + wait count in
    let parent = joinClades model age [get forest i, get others j] in
    resample;
    grow age (snoc (_without others j) parent)
  in
  if null alignment then error "the alignment has no sequences"
  else grow 0.0 (map (lam row. tipClade model row.name 0.0 row.sites) alignment)
