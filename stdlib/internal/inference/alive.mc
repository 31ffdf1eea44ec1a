-- A step of the alive filter (Del Moral et al., 2015; Kudlicka et al., 2019): each place tries
-- ancestors until a particle lives. One more place is filled and dropped, which keeps Z unbiased.
include "./population.mc"

-- A block gives up after this many tries for each of its places, and at least `fewestTries`.
let triesPerPlace = 1000
let fewestTries = 1000000

-- Turns a block's weights into the sums of those before each.
let accumulateBlock = lam weights. lam block.
  let relative = nextWeightsOf weights block in
  loop (spanOf weights block).1 0.0 (lam sum. lam i.
    let weight = at relative i in
    put relative i sum;
    sum + weight);
  ()

-- Every particle is alive, so one that rounding picks by mistake does no harm.
let randomAncestor = lam weights : Weights.
  let position = unitOfKey (randomBits ()) * int2float weights.count in
  let block = blockAt weights position in
  match spanOf weights block with (first, count) in
  first + lastAtMost (itemsFrom weights.relative first) count
    ((position - at weights.starts block) / at weights.scales block)

let fillAlive = lam population : Population. lam block.
  let weights = population.weights in
  stopIfAsked population.team;
  let isExtra = block == blocksOf weights in
  match if isExtra then (weights.count, 1) else spanOf weights block with (first, count) in
  let isFirstStep = population.origin == fromPrefix in
  let source = if isFirstStep then population.runner.common else population.spareStates in
  let ancestor = scratchOf population in
  let allowed = greater fewestTries (triesPerPlace * count) in
  startStreams population.runner.model (subkey population.key block);
  (own ()).running := 0;
  recursive let fill = lam filled. lam tries.
    if filled == count then tries else
    let logWeight = itemsFrom weights.logs (first + filled) in
    (if tries == allowed then raise (abi "fault.retries") (own ()).diedAt tries filled 0 else ());
    (if andi tries 1023 == 1023 then stopIfAsked population.team else ());
    put ancestor 0 (if isFirstStep then 0 else randomAncestor weights);
    put logWeight 0 0.0;
    advance population.runner source ancestor (stateAt population (first + filled)) logWeight 1;
    fill (if at logWeight 0 > minusInfinity then filled + 1 else filled) (tries + 1)
  in
  (at weights.blocks block).tries := fill 0 0;
  if isExtra then () else finishBlock population block; accumulateBlock weights block

-- The logarithm of the share of tries that lived.
let logShareAlive = lam weights : Weights.
  let extra = (at weights.blocks (blocksOf weights)).tries in
  log (int2float weights.count / int2float (sumOverBlocks weights (lam block. block.tries) + extra - 1))
