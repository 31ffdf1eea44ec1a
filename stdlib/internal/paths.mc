-- Sequences that change at one end, kept as linked lists so that their versions share the rest.
-- `corepl/passes/paths.py` puts them in.
include "./machine.mc"

type Trail item
con TrailEnd : all item. () -> Trail item
con TrailStep : all item. (item, Trail item) -> Trail item

let startPath = lam items. {start = items, trail = opaque (TrailEnd ()), added = 0}
let pathLength = lam path. length path.start + path.added
let extendPath = lam path. lam item.
  {path with trail = TrailStep (item, path.trail), added = path.added + 1}

let _earlier = lam trail. lam steps.
  loop steps trail (lam trail. lam. match trail with TrailStep (_, rest) in rest)

-- Drops items from the growing end, leaving `count`.
let shortenPath = lam growsAtFront. lam path. lam count.
  let kept = count - length path.start in
  if kept >= 0 then {path with trail = _earlier path.trail (path.added - kept), added = kept}
  else startPath (slice path.start (if growsAtFront then negi kept else 0) count)

-- The item at an index, in time proportional to its distance from the growing end.
let pathItem = lam growsAtFront. lam path. lam index.
  let distance = if growsAtFront then index else pathLength path - 1 - index in
  if index < 0 || index >= pathLength path then error "the index is outside the sequence"
  else if distance >= path.added
  then itemAt path.start (if growsAtFront then index - path.added else index)
  else match _earlier path.trail distance with TrailStep (item, _) in item

let pathItems = lam growsAtFront. lam path.
  let rest = ref path.trail in
  let latestFirst = create path.added (lam.
    match deref rest with TrailStep (item, earlier) in
    modref rest earlier;
    item) in
  if growsAtFront then concat latestFirst path.start
  else concat path.start (create path.added (lam i. itemAt latestFirst (path.added - 1 - i)))

-- `create` for items that pass checkpoints, as a flat sequence cannot be set aside half made.
let createAcrossCheckpoints = lam count. lam item.
  (if count < 0 then error "a sequence cannot have a negative length" else ());
  pathItems false (loop count (startPath []) (lam path. lam i. extendPath path (item i)))
