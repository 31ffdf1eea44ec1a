-- A step of the alive filter (Del Moral et al., 2015; Kudlicka et al., 2019): each place tries
-- ancestors until a particle lives. One more place is filled and dropped, which keeps Z unbiased.
include "./weights.mc"

-- A block gives up after this many tries for each of its places, and at least `fewestTries`.
let triesPerPlace = 1000
let fewestTries = 1000000

-- Turns a block's weights into the sums of those before each.
let accumulateBlock = lam population. lam block.
  match spanOf population block with (first, count) in
  let weights = peek population ofSpareWeights + 8 * first in
  loop count 0.0 (lam sum. lam i.
    let weight = peekFloat weights (8 * i) in
    pokeFloat weights (8 * i) sum;
    sum + weight);
  ()

-- Every particle is alive, so one that rounding picks by mistake does no harm.
let randomAncestor = lam population.
  let position = unitOfKey (randomBits ()) * int2float (peek population ofCount) in
  let block = blockAt population position in
  match spanOf population block with (first, count) in
  let plan = peek population ofPlan + 16 * block in
  first + lastAtMost (peek population ofWeights + 8 * first) 8 count
    ((position - peekFloat plan 0) / peekFloat plan 8)

let fillAlive = lam population. lam block.
  stopIfAsked (peek population ofTeam);
  let isExtra = block == blocksOf population in
  match if isExtra then (peek population ofCount, 1) else spanOf population block
  with (first, count) in
  let fresh = peek population ofOrigin == fromPioneer in
  let source = peek population (if fresh then ofPioneer else ofSpareStates) in
  let ancestor = scratchOf population in
  let allowed = greater fewestTries (triesPerPlace * count) in
  startStreams population (subkey (peek population ofKey) block);
  setOwn "running" 0;
  recursive let fill = lam filled. lam tries.
    if filled == count then tries else
    let logWeight = peek population ofLogWeights + 8 * (first + filled) in
    (if tries == allowed then raise (abi "fault.retries") (own "diedAt") tries filled 0 else ());
    (if andi tries 1023 == 1023 then stopIfAsked (peek population ofTeam) else ());
    poke ancestor 0 (if fresh then 0 else randomAncestor population);
    pokeFloat logWeight 0 0.0;
    advance population source ancestor
      (peek population ofStates + (first + filled) * stateBytes population) logWeight 1;
    fill (if peekFloat logWeight 0 > minusInfinity then filled + 1 else filled) (tries + 1)
  in
  poke (summaryOf population block) blockTries (fill 0 0);
  (if isExtra then () else summariseBlock population block; accumulateBlock population block);
  0

-- The logarithm of the share of tries that lived.
let logShareAlive = lam population.
  let extra = peek (summaryOf population (blocksOf population)) blockTries in
  log (int2float (peek population ofCount)
    / int2float (sumOverBlocks population blockTries + extra - 1))
