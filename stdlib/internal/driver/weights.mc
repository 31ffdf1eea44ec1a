-- Sums of weights, and ancestors chosen by weight. Sums go block by block in a fixed order.
include "./population.mc"
include "../vector_math.mc"

-- An Int that orders as the Float does, as LLVM vectorises only the maximum of Ints.
let flipNegative = lam bits. xori bits (srli (srai bits 63) 1)

-- Weights this far below their block's largest count as zero; their squares would be denormal.
let negligible = -300.0

let summariseBlock = lam population. lam block.
  match spanOf population block with (first, count) in
  let logWeights = peek population ofLogWeights + 8 * first in
  -- Without checkpoints nothing reads the weights, and scratch is cheaper than fresh memory.
  let weights =
    if modelHas population "resamples" != 0 then peek population ofSpareWeights + 8 * first
    else scratchOf population in
  let top = bitsFloat (flipNegative (loop count (flipNegative (floatBits minusInfinity))
    (lam top. lam i. greater top (flipNegative (peek logWeights (8 * i)))))) in
  match loop count (0.0, 0.0) (lam sums. lam i.
    let x = peekFloat logWeights (8 * i) - top in
    let counts = x > negligible in
    let positive = moderateExp (if counts then x else 0.0) in
    let weight = if counts then positive else 0.0 in
    pokeFloat weights (8 * i) weight;
    (addAnyOrder sums.0 weight, addAnyOrder sums.1 (weight * weight)))
  with (sum, squares) in
  let summary = summaryOf population block in
  pokeFloat summary blockTop top;
  pokeFloat summary blockSum sum;
  pokeFloat summary blockSquares squares;
  poke summary blockRunning (own "running");
  poke summary blockCheckpoint (own "checkpoint");
  poke summary blockDiedAt (own "diedAt")

let sumOverBlocks = lam population. lam field.
  loop (blocksOf population) 0 (lam sum. lam block. sum + peek (summaryOf population block) field)

-- What some block says, if any says something.
let fromAnyBlock = lam population. lam field.
  loop (blocksOf population) 0 (lam found. lam block.
    if found != 0 then found else peek (summaryOf population block) field)

-- Also plans the next resampling: the weights are laid end to end, scaled to a mean of 1.
let summarise = lam population.
  swapFields population ofWeights ofSpareWeights;
  let blocks = blocksOf population in
  let plan = peek population ofPlan in
  let of = lam block. peekFloat (summaryOf population block) in
  let top = loop blocks minusInfinity (lam top. lam block.
    if of block blockTop > top then of block blockTop else top) in
  match loop blocks (0.0, 0.0) (lam sums. lam block.
    let x = of block blockTop - top in
    let scale = if x > negligible then moderateExp x else 0.0 in
    pokeFloat plan (16 * block) sums.0;
    pokeFloat plan (16 * block + 8) scale;
    (if scale > 0.0 then poke population ofLastWeighty block else ());
    (sums.0 + scale * of block blockSum, sums.1 + scale * scale * of block blockSquares))
  with (sum, squares) in
  let count = int2float (peek population ofCount) in
  times (2 * blocks) (lam i. pokeFloat plan (8 * i) (peekFloat plan (8 * i) * (count / sum)));
  if top == minusInfinity then {logMean = minusInfinity, ess = 0.0}
  else {logMean = top + log (sum / count), ess = sum * sum / squares}

-- The last of `count` rising numbers, `stride` bytes apart, that is at most `bound`; else the first.
let lastAtMost = lam address. lam stride. lam count. lam bound : Float.
  recursive let halve = lam low. lam count.
    if count <= 1 then low else
    let middle = low + srli count 1 in
    halve (if peekFloat address (stride * middle) <= bound then middle else low) (count - srli count 1)
  in halve 0 count

let blockAt = lam population. lam position.
  lastAtMost (peek population ofPlan) 16 (peek population ofLastWeighty + 1) position

let stretch = 64

-- Systematic resampling for one block's places. Each particle with any weight marks the place of
-- its first offspring, where a later one overwrites it if it has none. The rest copy the last mark.
let chooseAncestors = lam population. lam block. lam ancestors.
  match spanOf population block with (first, count) in
  let weights = peek population ofWeights in
  let lastWeighty = peek population ofLastWeighty in
  let origin = int2float first + unitOfKey (peek population ofKey) in
  times (count + 1) (lam i. poke ancestors (8 * i) 0);
  recursive let markFrom = lam source. lam from. lam position : Float.
    match spanOf population source with (start, size) in
    let scale = peekFloat (peek population ofPlan) (16 * source + 8) in
    let length = lesser stretch (start + size - from) in
    if position > int2float count then ()
    else if length == 0 || scale == 0.0 then
      if source == lastWeighty then () else markBlock (source + 1)
    else
      let after = position + scale * loop length 0.0 (lam sum. lam i.
        addAnyOrder sum (peekFloat weights (8 * (from + i)))) in
      (if (after == position && position > 0.0) || (after <= 0.0 && source < lastWeighty) then () else
       loop length (position + 0.5) (lam position. lam i.
         let weight = peekFloat weights (8 * (from + i)) in
         let place = floatBits (position + roundingShift) - floatBits roundingShift in
         let place = if weight > 0.0 then lesser count (greater 0 place) else count in
         poke ancestors (8 * place) (from + i);
         position + scale * weight); ());
      markFrom source (from + length) after
  let markBlock = lam source.
    markFrom source (spanOf population source).0
      (peekFloat (peek population ofPlan) (16 * source) - origin)
  in
  markBlock (blockAt population origin);
  match loop count (-1, 0) (lam seen. lam i.
    let latest = greater seen.0 (peek ancestors (8 * i)) in
    poke ancestors (8 * i) latest;
    (latest, seen.1 + (if latest != seen.0 then 1 else 0)))
  with (last, distinct) in
  let summary = summaryOf population block in
  poke summary blockParents distinct;
  poke summary blockFirstParent (peek ancestors 0);
  poke summary blockLastParent last

let countParents = lam population.
  loop (blocksOf population - 1) (sumOverBlocks population blockParents) (lam count. lam block.
    let continued = peek (summaryOf population block) blockLastParent
      == peek (summaryOf population (block + 1)) blockFirstParent in
    if continued then count - 1 else count)
