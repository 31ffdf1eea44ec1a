-- Numbers the different things that the data says at a site, so that sites share the rows of a table.
include "./blocks.mc"

-- The rows of a table. `values` has, for each sequence of data, its item in each row. `used` says
-- which rows occur. `codes` has each site's row, or is empty if there is just one.
type Coding = {codes : [Int], values : [[Int]], used : [Bool], isBySite : Bool}

let flags = outlined (lam count. lam flag : Bool. create count (lam. flag))

let _oneRow = lam data : [[Int]]. {codes = [], values = data, used = flags 1 true, isBySite = false}

let _eachSite = lam count. lam data.
  {codes = countingFrom 0 count, values = data, used = flags count true, isBySite = true}

-- Folds over the keys, or over each distinct one if that is quicker.
let _overKeys = lam note. lam initial. lam keys : [Int].
  let counts = tally keys in
  if null counts then foldl note initial keys
  else loop (length counts / 2) initial (lam so. lam i. note so (itemAt counts (2 * i)))

let _mostCombinations = 65536.0
let _mostRows = 256

-- Codes the sites by giving each combination of keys that occurs the next code.
let _byCombination = lam count. lam data : [[Int]].
  let ranges = map (foldl (lam range : (Int, Int). lam key.
    (if key < range.0 then key else range.0, if key > range.1 then key else range.1))
    (srli -1 1, slli 1 63)) data in
  let size = foldl (lam n. lam r : (Int, Int).
    if r.1 - r.0 < 0 then inf else n * (int2float (r.1 - r.0) + 1.0)) 1.0 ranges in
  if size > atMost _mostCombinations (int2float (16 * count)) then _eachSite count data else
  let numbers = loop (length data) (create count (lam. 0)) (lam numbers. lam j.
    match (itemAt data j, itemAt ranges j) with (keys, (low, high)) in
    mapi (lam site. lam number. number * (high - low + 1) + itemAt keys site - low) numbers) in
  let codeOf = thaw (create (floorfi size) (lam. -1)) in
  let firsts = loop count [] (lam firsts. lam site.
    if bufferGet codeOf (itemAt numbers site) >= 0 then firsts
    else bufferSet codeOf (itemAt numbers site) (length firsts); snoc firsts site) in
  if length firsts == 1 then _oneRow data
  else if length firsts > _mostRows then _eachSite count data
  else {codes = map (bufferGet codeOf) numbers, values = map (lam keys. map (itemAt keys) firsts) data,
        used = flags (length firsts) true, isBySite = false}

-- Codes the sites of a loop. All the data has `count` items, which is at least one. Code that
-- `readsSite` tells all sites apart.
let codingOf = outlined (lam count. lam data : [[Int]]. lam readsSite.
  if readsSite then _eachSite count data else
  if null data then _oneRow data else
  -- Small keys are their own codes, which takes no memory.
  let keys = itemAt data 0 in
  let seen = _overKeys (lam seen : (Int, Int). lam key. (ori seen.0 key, ori seen.1 (slli 1 key))) (0, 0) keys in
  if length data > 1 || srli seen.0 6 != 0 then _byCombination count data
  else if andi seen.1 (seen.1 - 1) == 0 then _oneRow data
  else
    let rows = loop (seen.0 + 1) 0 (lam n. lam key. if srli seen.1 key == 0 then n else key + 1) in
    {codes = keys, values = [countingFrom 0 rows], isBySite = false,
     used = create rows (lam key. andi (srli seen.1 key) 1 == 1)})
