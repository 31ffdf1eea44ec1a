-- The pruned variables of a particle, as a Bayesian network that holds their joint posterior.
--
-- A variable points at its parents only. Variables in use are made roots, so old ones come to
-- point at new ones, and those that the program drops are freed.
include "./chances.mc"

type Law
type Variable = {born : Int, size : Int, cell : Ref Law}

-- A conditional table. It has a row for each joint state of the parents, of which the last changes
-- fastest.
con Given : {parents : [Variable], table : [Float], mark : Int} -> Law
-- A drawn variable. It is `abandoned` if it was drawn because summing it out cost too much.
con Drawn : {state : Int, abandoned : Bool} -> Law

type Potential = {over : [Variable], table : [Float]}

let newVariable = lam size. lam parents. lam table.
  {born = freshInt (), size = size, cell = ref (Given {parents = parents, table = table, mark = 0})}

let setLaw = lam v : Variable. lam parents. lam table.
  modref v.cell (Given {parents = parents, table = table, mark = 0})

let lawOf = lam v : Variable. match deref v.cell with Given law in law
let isDrawn = lam v : Variable. match deref v.cell with Drawn _ then true else false
let isRoot = lam v : Variable. match deref v.cell with Given law then null law.parents else false
let drawnState = lam v : Variable. match deref v.cell with Drawn drawn then drawn.state else 0
let isAbandoned = lam v : Variable. match deref v.cell with Drawn drawn then drawn.abandoned else false

-- The number of joint states, as a Float since it may be astronomical.
let jointSize = lam variables. foldl (lam n. lam v : Variable. n * int2float v.size) 1.0 variables

-- Adds a variable, unless it is drawn, to a set that is kept newest first.
let including = outlined (lam set : [Variable]. lam v : Variable.
  let newer = foldl (lam n. lam u : Variable. if u.born > v.born then n + 1 else n) 0 set in
  if isDrawn v || (newer < length set && (itemAt set newer).born == v.born) then set
  else create (length set + 1) (lam i.
    if i == newer then v else itemAt set (if i < newer then i else i - 1)))

-- Where each joint state of `variables` lies in a table over `over`, whose others are drawn.
let positions = outlined (lam variables : [Variable]. lam over : [Variable].
  let position = lam state. foldl (lam p. lam v : Variable. p * v.size + state v) 0 over in
  foldl (lam earlier. lam v : Variable.
    let stride = position (lam u : Variable. if u.born == v.born then 1 else 0) in
    tabulate (length earlier) v.size (lam i. lam state. itemAt earlier i + state * stride))
    [position drawnState] variables)

let multiplied = outlined (lam variables : [Variable]. lam potentials : [Potential].
  foldl (lam table. lam potential : Potential.
    let at = positions variables potential.over in
    mapi (lam k. lam p. chanceTimes p (itemAt potential.table (itemAt at k))) table)
    (create (floorfi (jointSize variables)) (lam. 1.0)) potentials)

-- Splits a table whose last variable has `size` states into the others' and its conditional.
let separated = outlined (lam table : [Float]. lam size.
  let marginal = create (length table / size) (lam i.
    chanceSum size (lam state. itemAt table (i * size + state))) in
  let conditional = mapi (lam k. lam p. chanceOver p (itemAt marginal (k / size))) table in
  {marginal = marginal, conditional = conditional})

-- Gives the variables a law in proportion to the table, and no other parents. Returns its sum.
let setJoint = outlined (lam variables : [Variable]. lam table.
  let rest = loop (length variables) table (lam table. lam step.
    let index = length variables - 1 - step in
    let v = itemAt variables index in
    let parts = separated table v.size in
    setLaw v (slice variables 0 index) parts.conditional;
    parts.marginal) in
  itemAt rest 0)

-- Draws a variable after all its ancestors, which needs no arithmetic on tables.
let drawDownwards = outlined (lam v : Variable.
  recursive let draw = lam v : Variable.
    match deref v.cell with Given law then
      let row = foldl (lam row. lam parent : Variable. row * parent.size + draw parent) 0 law.parents in
      let state = assume (Categorical (slice law.table (row * v.size) v.size)) in
      modref v.cell (Drawn {state = state, abandoned = false});
      state
    else drawnState v
  in draw v)

let abandon = lam v : Variable. modref v.cell (Drawn {state = drawDownwards v, abandoned = true})
