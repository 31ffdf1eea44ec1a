-- A prior over whole trees, laid out for MCMC.
include "../float.mc"
include "../seq.mc"
include "./tree.mc"

-- Draws a tree on these tips. Every order of joins is equally likely, and `age ()` draws the age
-- of each join independently.
--
-- Each tip but the first is linked to an earlier one at some age, and links join clades, youngest
-- first. So a change to one draw moves one subtree or one node, and leaves the rest.
let drawTree : [String] -> (() -> Float) -> Tree = lam names. lam age.
  let count = length names in
  (if count == 0 then error "a tree needs at least one tip" else ());
  let links = create (count - 1) (lam i.
    {tip = i + 1, target = assume (UniformDiscrete 0 i), age = age ()}) in
  -- A clade is filed under its first tip, which is each of its tips' owner.
  let tips = map (lam name. Leaf {name = name, age = 0.0}) names in
  let joined = foldl (lam forest. lam link.
    let owner = get forest.owners link.target in
    -- As many targets would give this same tree, so each gets its share.
    let targets = length (filter (eqi owner) (subsequence forest.owners 0 link.tip)) in
    weight (log (2.0 / int2float targets));
    let node = Node {age = link.age, children = [get forest.trees owner, get forest.trees link.tip]} in
    {trees = set forest.trees owner node,
     owners = map (lam old. if old == link.tip then owner else old) forest.owners})
    {trees = tips, owners = create count (lam i. i)} (sort (lam a. lam b. cmpf a.age b.age) links) in
  weight (negf (log (int2float count)));
  head joined.trees
