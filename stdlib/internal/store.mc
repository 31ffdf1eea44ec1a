-- Cells that resampled particles share until one of them writes. `corepl/passes/stores.py` puts
-- them in.
--
-- Such a cell is a key, and a particle's store holds what is under each key, in a tree of pages.
-- The driver starts a new generation whenever it duplicates particles. A page of the current
-- generation therefore has one owner, who may write to it; an older one is copied first.
include "./raw.mc"

-- A page of the store. Resampling does not copy its buffer: see `corepl/backend/layout.py`.
type SharedPage item
con Leaf : all item. {generation : Int, items : Buffer item} -> SharedPage item
con Branch : all item. {generation : Int, items : Buffer (SharedPage item)} -> SharedPage item
con Absent : all item. () -> SharedPage item

let _pageBits = 4
let _pageSize = 16
let _slot = lam key. lam shift. andi (srli key shift) (_pageSize - 1)

let _page = lam items. {generation = (own ()).generation, items = thaw items}
let _isOwn = lam page. page.generation == (own ()).generation
let _copy = lam page. _page (freeze page.items)

-- An empty store. `shift` is the number of a key's bits that choose among the pages below the root.
let newStore = lam. ref {root = opaque (Absent ()), shift = 0, count = 0}

let _leafAt = lam store. lam key.
  recursive let find = lam node. lam shift.
    match node with Branch page then find (bufferGet page.items (_slot key shift)) (shift - _pageBits)
    else node
  in find (deref store).root (deref store).shift

let entryAt = lam store. lam key.
  match _leafAt store key with Leaf page in bufferGet page.items (_slot key 0)

-- Makes the pages on the way to a key the particle's own. A new leaf starts full of `filler`.
let _claim = lam store. lam key. lam filler.
  recursive let claimed = lam node. lam shift.
    if shift == 0 then
      Leaf (match node with Leaf page then _copy page else _page (create _pageSize (lam. filler)))
    else
      let page =
        match node with Branch page then (if _isOwn page then page else _copy page)
        else _page (create _pageSize (lam. Absent ())) in
      let slot = _slot key shift in
      bufferSet page.items slot (claimed (bufferGet page.items slot) (shift - _pageBits));
      Branch page
  in modref store {deref store with root = claimed (deref store).root (deref store).shift}

let setEntry = lam store. lam key. lam entry.
  let found = _leafAt store key in
  let leaf =
    if (match found with Leaf page then _isOwn page else false) then found
    else _claim store key entry; _leafAt store key in
  match leaf with Leaf page in bufferSet page.items (_slot key 0) entry

let newEntry = lam store. lam entry.
  match deref store with {root = root, shift = shift, count = key} in
  modref store
    (if srli key shift < _pageSize then {root = root, shift = shift, count = key + 1}
     else {root = Branch (_page (create _pageSize (lam i. if i == 0 then root else Absent ()))),
           shift = shift + _pageBits, count = key + 1});
  setEntry store key entry;
  key

-- A buffer is an entry that holds one leaf, as long as itself.

let leafOf = lam items. Leaf (_page items)
let bufferIn = lam leaf. match leaf with Leaf page in page.items

let writableBuffer = lam leaf. lam replace.
  match leaf with Leaf page in
  if _isOwn page then page.items else let copy = _copy page in replace (Leaf copy); copy.items

-- Freeing the entries that a loop has made and dropped

let itemsIn = lam leaf. freeze (bufferIn leaf)
let eachItem = lam items. lam action. times (length items) (lam i. action (itemAt items i))

-- The number of entries that may be made before the first collection.
let _fewEntries = 64

-- A loop's schedule: it may free the keys from `first` on, and next tries when there are `due`.
let startCollecting = lam store.
  let count = (deref store).count in {first = count, due = 2 * count + _fewEntries}

-- The node without the leaves, from `first` on, that are not wanted.
let _swept = lam store. lam first. lam isWanted.
  recursive let sweep = lam node. lam shift. lam low.
    if low + slli _pageSize shift <= first then node
    else match node with Branch page then
      let below = create _pageSize (lam i.
        sweep (bufferGet page.items i) (shift - _pageBits) (low + slli i shift)) in
      if foldl (lam empty. lam node. match node with Absent _ then empty else false) true below
      then Absent () else Branch (_page below)
    else if low < first || isWanted (low / _pageSize) then node else Absent ()
  in sweep (deref store).root (deref store).shift 0

-- Frees the entries that a loop no longer reaches, if that is due. `inRoots reach` and
-- `inEntry reach entry` call `reach` on each key in what the loop carries, and in an entry. The
-- next collection waits until its work is small beside that of the loop.
let collectIfDue = lam store. lam schedule. lam inRoots. lam inEntry.
  let count = (deref store).count in
  if count < schedule.due then schedule else
  let first = schedule.first in
  -- For each leaf, a bit for each key that has been reached.
  let marks = thaw (create (count / _pageSize + 1) (lam. 0)) in
  let waiting = ref [] in
  let work = ref (count / _pageSize) in
  let reach = lam key.
    modref work (deref work + 1);
    let seen = bufferGet marks (key / _pageSize) in
    let bit = slli 1 (_slot key 0) in
    if andi seen bit != 0 then () else
    bufferSet marks (key / _pageSize) (ori seen bit);
    modref waiting (snoc (deref waiting) key) in
  recursive let older = lam node. lam shift. lam low.
    if low >= first then () else
    match node with Branch page then
      times _pageSize (lam i. older (bufferGet page.items i) (shift - _pageBits) (low + slli i shift))
    else match node with Leaf _ then times (lesser _pageSize (first - low)) (lam i. reach (low + i))
    else () in
  recursive let follow = lam done.
    if done == length (deref waiting) then () else
    let key = itemAt (deref waiting) done in
    -- An older entry that nothing reaches may name one that is gone.
    (match _leafAt store key with Leaf page then inEntry reach (bufferGet page.items (_slot key 0))
     else ());
    follow (done + 1) in
  older (deref store).root (deref store).shift 0;
  inRoots reach;
  follow 0;
  modref store {deref store with root = _swept store first (lam leaf. bufferGet marks leaf != 0)};
  {first = first, due = count + deref work + _fewEntries}
