-- Makes variables the roots of the network, by eliminating their ancestors.
--
-- Each eliminated variable keeps its law given its neighbours, so the joint law does not change,
-- and the network stays a join tree that is rooted where the program last used it.
include "./network.mc"

let _placeOf = lam v. (lawOf v).mark

-- The variables, then their ancestors. Each one's mark is its place in that list.
let _ancestry = lam variables : [Variable].
  let note = outlined (lam found : [Variable]. lam v : Variable.
    match deref v.cell with Given law then
      if law.mark < length found && (itemAt found law.mark).born == v.born then found
      else modref v.cell (Given {law with mark = length found}); snoc found v
    else found) in
  recursive let search = lam found. lam i.
    if i == length found then found
    else search (foldl note found (lawOf (itemAt found i)).parents) (i + 1)
  in search (foldl note [] variables) 0

let _keeping = lam wanted. lam items.
  foldl (lam kept. lam item. if wanted item then snoc kept item else kept) [] items

let _neighbours = outlined (lam v : Variable. lam potentials : [Potential].
  foldl (lam set. lam potential : Potential.
    foldl (lam set. lam u : Variable. if u.born == v.born then set else including set u)
      set potential.over) [] potentials)

-- The number of potentials past which a variable waits until others are gone.
let _crowd = 64

-- The size of the table that eliminating it makes; 0 if there already is such a table.
let _cost = lam v : Variable. lam potentials : [Potential].
  if length potentials > _crowd then largestFloat else
  let size = jointSize (_neighbours v potentials) * int2float v.size in
  let largest = foldl (lam n. lam p : Potential. atLeast n (int2float (length p.table))) 0.0 potentials in
  if size <= largest then 0.0 else atMost largestFloat size

-- Enters a cost in a tournament tree of (cost, place), whose winner is at 1.
let _enter = outlined (lam contest : Buffer (Float, Int). lam place. lam cost.
  recursive let climb = lam at. lam entry : (Float, Int).
    bufferSet contest at entry;
    if at == 1 then () else
    let rival = bufferGet contest (xori at 1) in
    climb (at / 2) (if rival.0 < entry.0 then rival else entry)
  in climb (bufferLength contest / 2 + place) (cost, place))

-- The joint table of the variables. If that needs a table past the limit, it is empty instead,
-- and some variables have been drawn. Drawing just enough to fit would keep every later table near
-- the limit, so all the ancestors are drawn.
let eliminateAbove = outlined (lam limit. lam variables : [Variable].
  if jointSize variables > limit then drawDownwards (itemAt variables 0); [] else
  let found = _ancestry variables in
  let holding : Buffer [Potential] = thaw (map (lam. []) found) in
  let contest = thaw (create (2 * length found) (lam. (inf, 0))) in
  let rank = outlined (lam contest. lam v. lam potentials. lam kept.
    if _placeOf v >= kept then _enter contest (_placeOf v) (_cost v potentials) else ()) in
  -- A potential is filed under each variable that is to go; one with none is part of the answer.
  let file = outlined (lam holding. lam kept. lam answer. lam potential : Potential.
    let holders = _keeping (lam v. !(isDrawn v) && _placeOf v >= kept) potential.over in
    iter (lam v. bufferSet holding (_placeOf v) (snoc (bufferGet holding (_placeOf v)) potential))
      holders;
    if null holders then snoc answer potential else answer) in
  let kept = length variables in
  let answer = foldl (lam answer. lam v.
    file holding kept answer {over = snoc (lawOf v).parents v, table = (lawOf v).table}) [] found in
  iteri (lam place. lam v. rank contest v (bufferGet holding place) kept) found;
  recursive let eliminate = lam answer. lam laws.
    if length laws == length found - kept then
      let joint = multiplied variables answer in
      iter (lam law : (Variable, [Variable], [Float]). setLaw law.0 law.1 law.2) laws;
      (if null laws then () else setJoint variables joint; ());
      joint
    else
      let place = (bufferGet contest 1).1 in
      let v = itemAt found place in
      let parents = _neighbours v (bufferGet holding place) in
      if jointSize parents * int2float v.size > limit
      then iter abandon (slice found kept (length found - kept)); [] else
      let parts = separated (multiplied (snoc parents v) (bufferGet holding place)) v.size in
      let lacksIt = lam potential : Potential.
        foldl (lam lacks. lam u : Variable. lacks && u.born != v.born) true potential.over in
      iter (lam u. bufferSet holding (_placeOf u) (_keeping lacksIt (bufferGet holding (_placeOf u))))
        parents;
      let answer = file holding kept answer {over = parents, table = parts.marginal} in
      _enter contest place inf;
      iter (lam u. rank contest u (bufferGet holding (_placeOf u)) kept) parents;
      eliminate answer (snoc laws (v, parents, parts.conditional))
  in eliminate answer [])

-- Makes one variable a root, unless it has to be drawn. A chain of single parents is just reversed.
let makeRoot = outlined (lam limit. lam v : Variable.
  recursive let hoist = lam v : Variable.
    if isDrawn v || isRoot v then () else
    let law = lawOf v in
    let parent = itemAt law.parents 0 in
    if length law.parents > 1 then
      let table = eliminateAbove limit [v] in
      if null table then hoist v else setLaw v [] table
    else
      (if isRoot parent then () else hoist parent);
      if isDrawn parent then setLaw v [] (slice law.table (drawnState parent * v.size) v.size) else
      let prior = (lawOf parent).table in
      let parts = separated (tabulate v.size parent.size (lam state. lam above.
        chanceTimes (itemAt prior above) (itemAt law.table (above * v.size + state)))) parent.size in
      setLaw parent [v] parts.conditional;
      setLaw v [] parts.marginal
  in hoist v)

-- The joint law of those variables that are not drawn. None of them then has a parent elsewhere.
let gathered = outlined (lam limit. lam variables : [Variable].
  recursive let attempt = lam variables : [Variable].
    (if length variables == 1 then makeRoot limit (itemAt variables 0) else ());
    let table =
      if length variables == 1 && isDrawn (itemAt variables 0) then []
      else if jointSize variables <= limit && foldl (lam so. lam v. so && isRoot v) true variables then
        foldl (lam joint. lam v : Variable.
          let own = (lawOf v).table in
          tabulate (length joint) v.size (lam i. lam s. chanceTimes (itemAt joint i) (itemAt own s)))
          [1.0] variables
      else eliminateAbove limit variables in
    if null table then attempt (foldl including [] variables) else {over = variables, table = table}
  in attempt variables)
