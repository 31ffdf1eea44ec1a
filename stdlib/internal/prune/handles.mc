-- What a pruned program calls. A handle stands for an Int that may have no value yet.
--
-- Code that depends on handles comes as a function of `value`, where `value j` is the Int that the
-- j-th handle stands for. It is run at each joint state that has any probability. `limit` is the
-- size of the largest table allowed: past it, variables are drawn.
include "./elimination.mc"
include "./rows.mc"

type Handle
con Known : Int -> Handle
con Hidden : {variable : Variable, values : [Int]} -> Handle

let known = lam value. Known value
let hidden = lam variable. lam values. Hidden {variable = variable, values = values}

-- Whether each particle must spend little, as a filter can do without summing out unmarked
-- variables.
let _isBudgeted = lam limit. limit <= int2float (abi "table.unmarked") && isFiltered ()
let _affordable = lam limit. if _isBudgeted limit then int2float (abi "table.crowded") else limit

let _tabled = 1024

let countingFrom = outlined (lam low. lam count.
  if low >= 0 && low <= _tabled - count then slice (once (lam. create _tabled (lam i. i))) low count
  else create count (lam i. low + i))

-- Drawing

let _valueBy = lam state. lam handle.
  switch handle
  case Known value then value
  case Hidden h then itemAt h.values (state h.variable)
  end

-- Draws only this variable, so that later evidence still finds the others summed out.
let draw = lam limit. _valueBy (lam v. makeRoot (_affordable limit) v; drawDownwards v)

-- Draws a variable with its ancestors, for when no evidence follows.
let drawLast = _valueBy drawDownwards

-- Tabulating

-- The joint law of the handles' variables, and each handle's value at each joint state.
type Cases = {joint : Potential, columns : [[Int]]}

let casesOf = outlined (lam limit. lam handles : [Handle].
  let limit = _affordable limit in
  let meetsAbandoned = lam so. lam handle.
    match handle with Hidden h then so || isAbandoned h.variable else so in
  let joint =
    -- A graph that was too wide once would be so again, after costing nearly as much.
    if _isBudgeted limit && foldl meetsAbandoned false handles then
      iter (lam handle. match handle with Hidden h then abandon h.variable else ()) handles;
      {over = [], table = [1.0]}
    else match handles with [Hidden h] then
      makeRoot limit h.variable;
      if isDrawn h.variable then {over = [], table = [1.0]}
      else {over = [h.variable], table = (lawOf h.variable).table}
    else gathered limit (foldl (lam set. lam handle.
      match handle with Hidden h then including set h.variable else set) [] handles) in
  let column = lam handle.
    switch handle
    case Known value then map (lam. value) joint.table
    case Hidden h then
      if length joint.over == 1 && !(isDrawn h.variable) then h.values
      else if null joint.over then slice h.values (drawnState h.variable) 1
      else map (itemAt h.values) (positions joint.over [h.variable])
    end in
  {joint = joint, columns = map column handles})

let _tabulated = lam cases : Cases. lam otherwise. lam f.
  mapi (lam k. lam p. if p > 0.0 then f (lam j. itemAt (itemAt cases.columns j) k) else otherwise)
    cases.joint.table

-- Draws all the variables, and gives their joint state.
let _drawJoint = lam joint : Potential.
  foldl (lam k. lam v : Variable. k * v.size + drawDownwards v) 0 joint.over

-- Runs at each joint state code whose only effect is that it may fail.
let check = lam limit. lam handles. lam f. _tabulated (casesOf limit handles) () f; ()

-- Evidence

let absorb = outlined (lam joint : Potential. lam logs.
  let scale = scaleOf logs in
  if foldl (lam none. lam w. none && w == impossible) true logs then impossible else
  let weighted = mapi (lam k. lam p. chanceTimes p (chanceOfLog (itemAt logs k - scale))) joint.table in
  scale + logOfChance (setJoint joint.over weighted))

-- Weights the particle by the mean of e^f, and conditions the variables on that evidence.
let factor = lam limit. lam handles. lam f.
  let cases = casesOf limit handles in
  weight (absorb cases.joint (_tabulated cases impossible (lam value. checkedLog (f value))))

-- New variables

let rootWith = outlined (lam limit. lam row : Row.
  if fitsIn limit row then
    hidden (newVariable row.count [] (create row.count (chanceIn row))) (countingFrom row.low row.count)
  else if null row.weights then Known (assume (UniformDiscrete row.low (row.low + row.count - 1)))
  else Known (assume (Categorical row.weights)))

let _childWith = outlined (lam limit. lam joint : Potential. lam rows : [Row].
  let range = spanOf rows (lam k. itemAt joint.table k > 0.0) in
  if null joint.over || (range.1 - range.0) * int2float (length rows) > _affordable limit
  then rootWith limit (itemAt rows (_drawJoint joint))
  else
    let low = floorfi range.0 in
    let size = floorfi range.1 - low in
    let table = tabulate (length rows) size (lam k. lam state.
      let row = itemAt rows k in chanceIn row (low + state - row.low)) in
    hidden (newVariable size joint.over table) (countingFrom low size))

-- A variable whose law depends on others.
let child = lam limit. lam handles. lam f.
  let cases = casesOf limit handles in
  _childWith limit cases.joint (_tabulated cases (certainRow 0) f)

-- The most values that an Int computed from several variables may have and stay hidden.
let _mostValues = 64

let _functionOf = outlined (lam limit. lam joint : Potential. lam values : [Int].
  if length joint.over == 1 then hidden (itemAt joint.over 0) values else
  let distinct = loop (length values) [] (lam seen. lam k.
    let value = itemAt values k in
    let isNew = length seen <= _mostValues && itemAt joint.table k > 0.0 &&
      foldl (lam isNew. lam other. isNew && other != value) true seen in
    if isNew then snoc seen value else seen) in
  let size = length distinct in
  if size == 1 then Known (itemAt distinct 0)
  else if size > _mostValues || int2float (size * length values) > _affordable limit
  then Known (itemAt values (_drawJoint joint))
  else
    let table = tabulate (length values) size (lam k. lam state.
      if itemAt values k == itemAt distinct state then 1.0 else 0.0) in
    hidden (newVariable size joint.over table) distinct)

-- A handle for an Int that is computed from others.
let derived = lam limit. lam handles. lam f.
  let cases = casesOf limit handles in
  _functionOf limit cases.joint (_tabulated cases 0 f)
