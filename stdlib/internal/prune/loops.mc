-- What `corepl/prune/sites/` needs to bring loops over sites to their normal form.
include "../machine.mc"

-- Checks that fail as `create` and `get` would.
let checkLength = lam count. create count (lam. ()); ()
let checkSite = lam length. lam site. get (create length (lam. ())) site
let checkSites = lam count. lam length. if count > length then checkSite length length else ()

let hasItem = lam items. lam index. index >= 0 && index < length items

-- Counting the steps of a recursion

let notNegative = lam count. if count < 0 then 0 else count
let stepsToZero = lam distance. if distance < 0 then srli -1 1 else distance

-- Grouping the steps of a loop by the site that each reads

let _bySite = lam none. lam add. lam count. lam sites : [Int].
  let groups = thaw (create count (lam. none)) in
  iteri (lam step. lam site.
    (if site < 0 || site >= count then checkSite count site else ());
    bufferSet groups site (add (bufferGet groups site) step)) sites;
  freeze groups

let timesBySite = lam count. _bySite 0 (lam times. lam. times + 1) count
let stepsBySite = lam count. _bySite [] snoc count

-- One term of a sum that is multiplied as a whole, which may be by an infinite factor.
let scaledTerm = lam factor. lam term. if happensToEqual term 0.0 then 0.0 else factor * term

-- Puts the items at the start of a sequence that is at least as long.
let overwrite = lam cell. lam items.
  let left = length (deref cell) - length items in
  modref cell (if left == 0 then items else seldom (); concat items (slice (deref cell) (length items) left))

-- `make count value` for a constant value, which takes no memory unless it is long.
let repeated = lam count. lam value.
  if count < 0 || count > 16384 then create count (lam. value)
  else slice (once (lam. create 16384 (lam. value))) 0 count
