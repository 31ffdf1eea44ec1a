-- Sums of weights, and systematic resampling. Sums go block by block in a fixed order, so that
-- threads can share the blocks without changing the answer.
include "../driver/team.mc"
include "../vector_math.mc"

-- What is known of one block of particles. It fills two cache lines.
type Block = Struct {
  top : Float, sum : Float, squares : Float,  -- its largest log-weight, and sums relative to that
  parents : Int, firstParent : Int, lastParent : Int,  -- its distinct ancestors
  running : Int, checkpoint : Int, diedAt : Int, tries : Int,
  unused0 : Int, unused1 : Int, unused2 : Int, unused3 : Int, unused4 : Int, unused5 : Int
}

type Weights = Struct {
  count : Int, blockSize : Int, logs : Array Float, blocks : Array Block,
  -- Each block's weights over its largest: those of the last `summarise`, and room for the next.
  relative : Array Float, spare : Array Float,
  -- With the weights end to end at a mean of 1: where each block starts, and its factor.
  starts : Array Float, scales : Array Float,
  lastWeighty : Int  -- the last block with any weight
}

let largestBlock = abi "block.largest"

-- A power of two. It depends on nothing else, or the numbers would depend on the machine.
let blockSizeFor = lam count.
  loop 7 (abi "context.lanes") (lam size. lam.
    if size < largestBlock && 128 * size <= count then 2 * size else size)

let blocksOf = lam weights : Weights. roundUp weights.count weights.blockSize / weights.blockSize

-- A block's first particle, and how many it has.
let spanOf = lam weights : Weights. lam block.
  let first = block * weights.blockSize in
  (first, lesser weights.blockSize (weights.count - first))

let newWeights = lam team. lam count. lam logs.
  let weights : Weights = newStruct team "Weights" in
  weights.count := count;
  weights.blockSize := blockSizeFor count;
  weights.logs := logs;
  weights.relative := newArray team "Float" (count + weights.blockSize);
  weights.spare := newArray team "Float" (count + weights.blockSize);
  weights.blocks := newArray team "Block" (blocksOf weights + 1);
  weights.starts := newArray team "Float" (blocksOf weights);
  weights.scales := newArray team "Float" (blocksOf weights);
  weights

-- An Int that orders as the Float does, as LLVM vectorises only the maximum of Ints.
let flipNegative = lam bits. xori bits (srli (srai bits 63) 1)

-- Weights this far below their block's largest count as zero; their squares would be denormal.
let negligible = -300.0

-- Sums one block's weights, and leaves them in `relative`.
let summariseBlock = outlined (lam weights : Weights. lam block. lam relative : Array Float.
  match spanOf weights block with (first, count) in
  let logs = itemsFrom weights.logs first in
  let bits : Array Int = arrayAt "Int" (address logs) in
  let top = bitsFloat (flipNegative (loop count (flipNegative (floatBits minusInfinity))
    (lam top. lam i. greater top (flipNegative (at bits i))))) in
  match loop count (0.0, 0.0) (lam sums. lam i.
    let x = at logs i - top in
    let counts = x > negligible in
    let positive = moderateExp (if counts then x else 0.0) in
    let weight = if counts then positive else 0.0 in
    put relative i weight;
    (addAnyOrder sums.0 weight, addAnyOrder sums.1 (weight * weight)))
  with (sum, squares) in
  let summary = at weights.blocks block in
  summary.top := top; summary.sum := sum; summary.squares := squares)

-- Where `summariseBlock` must leave a block's weights if they are to be resampled.
let nextWeightsOf = lam weights : Weights. lam block. itemsFrom weights.spare (block * weights.blockSize)

-- The log of the mean weight and the ESS, from the blocks' sums. It readies `chooseAncestors`.
let summarise = outlined (lam weights : Weights.
  let relative = weights.spare in
  weights.spare := weights.relative;
  weights.relative := relative;
  let blocks = blocksOf weights in
  let top = loop blocks minusInfinity (lam top. lam block.
    let own = (at weights.blocks block).top in if own > top then own else top) in
  match loop blocks (0.0, 0.0) (lam sums. lam block.
    let summary = at weights.blocks block in
    let x = summary.top - top in
    let scale = if x > negligible then moderateExp x else 0.0 in
    put weights.starts block sums.0;
    put weights.scales block scale;
    (if scale > 0.0 then weights.lastWeighty := block else ());
    (sums.0 + scale * summary.sum, sums.1 + scale * scale * summary.squares))
  with (sum, squares) in
  let count = int2float weights.count in
  times blocks (lam block.
    put weights.starts block (at weights.starts block * (count / sum));
    put weights.scales block (at weights.scales block * (count / sum)));
  if top == minusInfinity then {logMean = minusInfinity, ess = 0.0}
  else {logMean = top + log (sum / count), ess = sum * sum / squares})

-- Both steps, on one thread.
let summariseAll = lam weights.
  times (blocksOf weights) (lam block. summariseBlock weights block (nextWeightsOf weights block));
  summarise weights

-- The last of `count` rising numbers that is at most `bound`; else the first.
let lastAtMost = lam numbers : Array Float. lam count. lam bound.
  recursive let halve = lam low. lam count.
    if count <= 1 then low else
    let middle = low + srli count 1 in
    halve (if at numbers middle <= bound then middle else low) (count - srli count 1)
  in halve 0 count

let blockAt = lam weights : Weights. lastAtMost weights.starts (weights.lastWeighty + 1)

let summedAtOnce = 64

-- Systematic resampling for one block's places. Each particle with any weight marks the place of
-- its first offspring, where a later one overwrites it if it has none. The rest copy the last mark.
-- `ancestors` has room for one more than the block.
let chooseAncestors = outlined (lam weights : Weights. lam key. lam block. lam ancestors : Array Int.
  match spanOf weights block with (first, count) in
  let relative = weights.relative in
  let lastWeighty = weights.lastWeighty in
  let origin = int2float first + unitOfKey key in
  times (count + 1) (lam i. put ancestors i 0);
  recursive let markFrom = lam source. lam from. lam position : Float.
    match spanOf weights source with (start, size) in
    let scale = at weights.scales source in
    let length = lesser summedAtOnce (start + size - from) in
    if position > int2float count then ()
    else if length == 0 || scale == 0.0 then
      if source == lastWeighty then () else markBlock (source + 1)
    else
      let after = position + scale * loop length 0.0 (lam sum. lam i.
        addAnyOrder sum (at relative (from + i))) in
      (if (after == position && position > 0.0) || (after <= 0.0 && source < lastWeighty) then () else
       loop length (position + 0.5) (lam position. lam i.
         let weight = at relative (from + i) in
         let place = floatBits (position + roundingShift) - floatBits roundingShift in
         put ancestors (if weight > 0.0 then lesser count (greater 0 place) else count) (from + i);
         position + scale * weight); ());
      markFrom source (from + length) after
  let markBlock = lam source.
    markFrom source (spanOf weights source).0 (at weights.starts source - origin)
  in
  markBlock (blockAt weights origin);
  match loop count (-1, 0) (lam seen. lam i.
    let latest = greater seen.0 (at ancestors i) in
    put ancestors i latest;
    (latest, seen.1 + (if latest != seen.0 then 1 else 0)))
  with (last, distinct) in
  let summary = at weights.blocks block in
  summary.parents := distinct; summary.firstParent := at ancestors 0; summary.lastParent := last)

-- The same for every place, on one thread.
let chooseAllAncestors = lam weights : Weights. lam key. lam ancestors.
  times (blocksOf weights) (lam block.
    chooseAncestors weights key block (itemsFrom ancestors (block * weights.blockSize)))

let sumOverBlocks = lam weights : Weights. lam field : Block -> Int.
  loop (blocksOf weights) 0 (lam sum. lam block. sum + field (at weights.blocks block))

-- What some block says, if any says something.
let fromAnyBlock = lam weights : Weights. lam field : Block -> Int.
  loop (blocksOf weights) 0 (lam found. lam block.
    if found != 0 then found else field (at weights.blocks block))

-- How many particles had offspring at the last resampling.
let countParents = lam weights : Weights.
  loop (blocksOf weights - 1) (sumOverBlocks weights (lam block. block.parents)) (lam count. lam block.
    let continued = (at weights.blocks block).lastParent == (at weights.blocks (block + 1)).firstParent in
    if continued then count - 1 else count)
