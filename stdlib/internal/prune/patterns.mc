-- Site patterns: sites at which all the data agree have one posterior, so a plate keeps one column
-- for them.
include "./chances.mc"

type Condensed = {hash : Float, byColumn : [Int]}

-- The columns of a plate. `firsts` has a site for each column. The last columns stand for several
-- sites, as many as `repeats` says. All three are empty if each site is its own column. `stamp` is
-- a hash of them. `known` is a hash table of the sequences that they were found from, each by
-- column.
type Patterns = {columns : [Int], firsts : [Int], repeats : [Float], stamp : Float,
                 known : [[Condensed]]}

let unmerged = lam. once (lam. ref {columns = [], firsts = [], repeats = [], stamp = -1.0, known = []})
let areMerged = lam patterns : Ref Patterns. !(null (deref patterns).firsts)

let columnOf = lam patterns : Patterns. lam site.
  if null patterns.columns then site else itemAt patterns.columns site

let columnCount = lam patterns : Patterns. lam sites.
  if null patterns.firsts then sites else length patterns.firsts

let mixedIn = lam hash. lam number. (xori hash (srli hash 29) + number) * 7046029254386353131

let _placeOfHash = lam hash. lam places. srli (andi (floorfi hash) 4294967295 * places) 32

let _hashOf = outlined (lam items. int2float (srli (mixedIn (foldl mixedIn (length items) items) 0) 12 + 1))

-- The hash of a sequence's items, if it is known. A sequence remembers the hash of its items if
-- patterns were found from it, which is positive, and else the stamp of the last ones that it
-- agreed with, which is negative. The rows of an external share one buffer and can remember
-- nothing, so their tallies do it for them.
let _hashIfKnown = lam codes : [Int].
  if recall codes > 0.0 then recall codes else
  let counts = tally codes in
  (if null counts || recall counts > 0.0 then () else remember counts (_hashOf codes));
  recall counts

let _knownByColumn = lam patterns : Patterns. lam codes : [Int].
  let hash = _hashIfKnown codes in
  if !(hash > 0.0) || null patterns.known then [] else
  foldl (lam found. lam entry : Condensed.
    if entry.hash == hash then entry.byColumn else found)
    [] (itemAt patterns.known (_placeOfHash hash (length patterns.known)))

let byColumn = outlined (lam patterns : Ref Patterns. lam codes : [Int].
  let firsts = (deref patterns).firsts in
  if null firsts || null codes then codes else map (itemAt codes) firsts)

-- Whether something to be weighed agrees with the patterns, which are a guess made before the run.
let agreeWith = lam patterns : Ref Patterns. lam difference : Int -> Int -> Int.
  match deref patterns with {columns = columns, firsts = firsts} in
  0 == loop (length columns) 0 (lam bits. lam site.
    ori bits (difference site (itemAt firsts (itemAt columns site))))

-- The codes by column, or none if they do not agree.
let agreedColumns = outlined (lam patterns : Ref Patterns. lam codes : [Int].
  let known = _knownByColumn (deref patterns) codes in
  if !(null known) then known
  else if recall codes == (deref patterns).stamp ||
    agreeWith patterns (lam i. lam j. xori (itemAt codes i) (itemAt codes j))
  then (if recall codes > 0.0 then () else remember codes (deref patterns).stamp); byColumn patterns codes
  else [])

let bySite = outlined (lam patterns : Ref Patterns. lam rows : [[Float]].
  seldom ();
  if areMerged patterns then map (lam row. map (itemAt row) (deref patterns).columns) rows else rows)

-- For each site, the first one at which all the sequences have the same items.
let _firstAlike = outlined (lam count. lam sequences : [[Int]].
  let slots = thaw (create (2 * count) (lam. -1)) in
  create count (lam site.
    recursive let probe = lam place.
      let other = bufferGet slots place in
      if other < 0 then bufferSet slots place site; site
      else if foldl (lam so. lam s. so && itemAt s other == itemAt s site) true sequences then other
      else probe ((place + 1) % (2 * count))
    in
    let hash = foldl (lam hash. lam s. mixedIn hash (itemAt s site)) 0 sequences in
    probe (srli hash 24 % (2 * count))))

let _patternsOf = lam count. lam sequences.
  let alike = _firstAlike count sequences in
  let counts = thaw (create count (lam. 0)) in
  iter (lam first. bufferSet counts first (bufferGet counts first + 1)) alike;
  let places = thaw alike in
  -- One round for the sites that stand alone, and one for those that are repeated.
  let found = loop (2 * count) ([], []) (lam found : ([Int], [Float]). lam step.
    let site = step % count in
    let times = bufferGet counts site in
    if times == 0 || (times > 1) != (step >= count) then found else
    bufferSet places site (length found.0);
    (snoc found.0 site, if times > 1 then snoc found.1 (int2float times) else found.1)) in
  let known = thaw (map (lam. []) sequences) in
  iter (lam sequence.
    let hash = _hashOf sequence in
    let place = _placeOfHash hash (length sequences) in
    let entries = bufferGet known place in
    remember sequence hash;
    if foldl (lam so. lam entry : Condensed. so || entry.hash == hash) false entries
    then () else bufferSet known place (snoc entries {hash = hash, byColumn = map (itemAt sequence) found.0}))
    sequences;
  {columns = map (bufferGet places) alike, firsts = found.0, repeats = found.1,
   stamp = negf (_hashOf alike), known = freeze known}

-- Whether the columns are few enough to be worth merging sites, as a repeated one costs a
-- logarithm.
let _areFew = lam columns. lam sites. 5 * columns <= 4 * sites

let _repeatsMuch = lam sequence : [Int].
  let alike = _firstAlike (length sequence) [sequence] in
  _areFew (foldl addi 0 (mapi (lam site. lam first. if first == site then 1 else 0) alike)) (length alike)

-- The patterns among the sequences of each length. One that would leave too few is left out, in the
-- hope that it only numbers the sites.
let findPatterns = outlined (lam sequences : [[Int]].
  seldom ();
  let sequences = foldl (lam kept. lam s. if _repeatsMuch s then snoc kept s else kept) [] sequences in
  foldl (lam found : [Ref Patterns]. lam sequence.
    let count = length sequence in
    if foldl (lam so. lam patterns. so || length (deref patterns).columns == count) false found
    then found else
    let alike =
      foldl (lam alike. lam s. if length s == count then snoc alike s else alike) [] sequences in
    snoc found (ref (_patternsOf count alike))) [] sequences)

let patternsFor = lam found : [Ref Patterns]. lam count.
  foldl (lam best. lam patterns.
    let fits = length (deref patterns).columns == count in
    if fits && _areFew (length (deref patterns).firsts) count then patterns else best)
    (unmerged ()) found
