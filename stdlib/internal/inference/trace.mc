-- The draws of one run of a model under MCMC. The model writes a trace as the chain directs.
--
-- A draw's address is its site in the program, its stretch, and its count among that site's draws
-- in the stretch. Stretches begin at points that every run passes, so that a change in the number
-- of draws in one does not shift those that follow.
include "./copying.mc"

-- Offsets in an entry.
let entryKind = 0
let entryWord = 8         -- the value, or where its items are
let entryOffered = 16     -- what the next run takes in its place
let entryDensity = 24
let entryStretch = 32
let entryAddress = 40     -- a hash, under which its proposal is tuned
let entryNext = 48        -- of the same site
let entryEarlier = 56     -- the entry of the current trace that it takes over, or 0
let entryBytes = 64

-- Kinds of entry. The last three can take a random walk; an aligned one is continuous, and in
-- every trace.
let unordered = 0
let drifting = 1
let counted = 2
let continuous = 3
let aligned = 4

-- Offsets in a trace: entries, and the items of values that are sequences. Each has a cursor.
let traceEntries = 0
let traceEntryCursor = 8
let traceItems = 24
let traceItemCursor = 32
let traceBytes = 48

-- Offsets in a site. All but the last are reset for each run.
let siteFirst = 0
let siteLast = 8
let siteUnused = 16       -- its next entry in the current trace
let siteCurrent = 24      -- its first there
let siteBytes = 32

-- The offsets in a chain that concern the model.
let chainSites = 0
let chainProposed = 8
let chainStretch = 16
let chainCut = 24         -- entries from this address on are drawn afresh
let chainTarget = 32
let chainRedraws = 40     -- whether the target is drawn afresh
let chainReached = 48     -- whether the run has come to the target
let chainLogRatio = 56
let chainPriorWeight = 64

let addTo = lam base. lam offset. lam amount. pokeFloat base offset (peekFloat base offset + amount)

let nextEntry = lam chain. lam number. lam kind. outlined (lam chain. lam number. lam kind.
  -- A run that has died stops here, so that the length of its trace says how far it came.
  (if own "stackLimit" == abi "limit.dead" then raise (abi "fault.stack") 0 0 0 0 else ());
  let site = peek chain chainSites + siteBytes * number in
  let stretch = peek chain chainStretch in
  let entry = take (peek chain chainProposed + traceEntryCursor) entryBytes in
  let last = peek site siteLast in
  (if last == 0 then poke site siteFirst entry else poke last entryNext entry);
  poke site siteLast entry;
  poke entry entryKind kind;
  poke entry entryStretch stretch;
  poke entry entryNext 0;
  poke entry entryAddress
    (if last != 0 && peek last entryStretch == stretch then peek last entryAddress + 1
     else 1031 * number + 7919 * stretch);
  recursive let catchUp = lam other.
    if other != 0 && peek other entryStretch < stretch then catchUp (peek other entryNext) else other
  in
  let earlier = catchUp (peek site siteUnused) in
  let matches = earlier != 0 && peek earlier entryStretch == stretch in
  poke site siteUnused (if matches then peek earlier entryNext else earlier);
  let isTarget = matches && earlier == peek chain chainTarget in
  (if isTarget then poke chain chainReached 1 else ());
  let isFresh = earlier >= peek chain chainCut || (isTarget && peek chain chainRedraws != 0) in
  poke entry entryEarlier (if matches && isFresh == false then earlier else 0);
  entry) chain number kind

-- The model must not go on with an impossible value, so its run ends as one of weight zero.
let settleEntry = lam chain. lam entry. lam word. lam logDensity.
  let impossible = -1.0 / 0.0 in
  (if logDensity > impossible then () else
   pokeFloat (context ()) (abi "context.weight") impossible;
   raise (abi "fault.none") 0 0 0 0);
  poke entry entryWord word;
  poke entry entryOffered word;
  pokeFloat entry entryDensity logDensity;
  let earlier = peek entry entryEarlier in
  if earlier == 0 then ()
  else addTo chain chainLogRatio (logDensity - peekFloat earlier entryDensity)
