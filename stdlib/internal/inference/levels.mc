-- Chooses the next level of tempering from a population at the present one.
--
-- While most runs die, levels ask them to get further and further before they do (multilevel
-- splitting). After that they raise the power of the weight.
include "./walker.mc"

type Member = Struct {
  trace : Trace,
  jump : Float  -- the largest log-weight that its chain had towards the posterior itself
}

let keptAtADepth = 0.25
let keptEss = 0.5

-- The greatest of the Ints from `low` to `high` that `suits`, given that all below it do.
let lastThatSuits = lam low. lam high. lam suits.
  recursive let halve = lam low. lam high.
    if low >= high then low else
    let middle = high - (high - low) / 2 in
    if suits middle then halve middle high else halve low (middle - 1)
  in halve low high

let shareReaching = lam members : Array Member. lam count. lam depth.
  loop count 0.0 (lam sum. lam i.
    let trace = (at members i).trace in
    if trace.logWeight > minusInfinity || trace.reach >= depth then sum + 1.0 else sum)
  / int2float count

-- The rise in power that leaves the living members `keptEss` of their number. `gaps` is scratch.
let riseInPower = lam members : Array Member. lam count. lam most. lam gaps : Array Float.
  let logWeight = lam i. (at members i).trace.logWeight in
  let top = loop count minusInfinity (lam top. lam i. if logWeight i > top then logWeight i else top) in
  let living = loop count 0 (lam living. lam i.
    put gaps living (logWeight i - top);
    if logWeight i > minusInfinity then living + 1 else living) in
  let keepsEnough = lam rise.
    match loop living (0.0, 0.0) (lam sums. lam i.
      let weight = exp (rise * at gaps i) in (sums.0 + weight, sums.1 + weight * weight))
    with (sum, squares) in
    sum * sum >= keptEss * int2float living * squares in
  if keepsEnough most then most else
  -- Positive Floats are ordered as their bits, and the top twenty are precise enough.
  let ofBits = lam bits. bitsFloat (slli bits 44) in
  ofBits (lastThatSuits 256 (srli (floatBits most) 44) (lam bits. keepsEnough (ofBits bits)))

let chooseLevel = lam next : Level. lam level : Level. lam members. lam count. lam scratch.
  let isEnough = lam depth. shareReaching members count depth >= keptAtADepth in
  next.flattening := level.flattening;
  if isEnough onlyLiving then
    let rise = riseInPower members count (1.0 - level.power) scratch in
    next.depth := onlyLiving;
    next.power := (if rise == 1.0 - level.power then 1.0 else level.power + rise)
  else
    next.power := 0.0;
    next.depth := lastThatSuits (level.depth + 1) (slli 1 40) isEnough
