-- Control of the step size, for any method that estimates its own error.
--
-- A size is held as its *level*: the leading bits of the Float, which are close to a multiple of its
-- logarithm. A power then costs a division of Ints, and no derivative passes through a size.
include "../special.mc"
include "../unrolling.mc"

let _levelOf = lam x. srli (floatBits (absf x)) 32
let _sizeAt = lam level. bitsFloat (slli level 32)
let _levelChange = lam factor. _levelOf factor - _levelOf 1.0

-- The level to try after a step of size h, whose squared error is a multiple of h^(2 order).
let _proposed = lam order. lam h. lam squaredError.
  let change = _levelChange 0.93 - _levelChange squaredError / (2 * order) in
  let least = _levelChange 0.2 in
  let most = _levelChange 8.0 in
  _levelOf h + (if change < least then least else if change > most then most else change)

-- The mean square of `errors`, in units of the tolerance for a step between two states. Under `diff`
-- the tangents count too, as they may change quickly where the state does not.
let _squaredNorm = lam options. lam before. lam after. lam errors.
  let n = length errors in
  loopUnrolled n 0.0 (lam sum. lam i.
    let squared = lam size.
      let larger = atLeast (size (itemAt before i)) (size (itemAt after i)) in
      let ratio = size (itemAt errors i) * (1.0 / (options.absolute + options.relative * larger)) in
      ratio * ratio in
    let own = squared absf in
    sum + (if tangentSize (itemAt errors i) == 0.0 then own else own + squared tangentSize))
  * (1.0 / atLeast 1.0 (int2float n))

-- The time in which the state would change by a hundredth, but not much less than the whole way.
let _firstSize = lam options. lam y. lam slope. lam way.
  let guess = 0.01 * sqrt (_squaredNorm options y y y / _squaredNorm options y y slope) in
  let least = if way > 0.0 then 1e-6 * way else 1e-6 in
  if guess > least && guess < inf then guess else least

-- Applies `step` until `isDone`. A recursion would put the sequences of its argument on the heap,
-- but not those inside a closure, provided that each call has variables in the same places.
let _until = lam isDone. lam step. lam initial.
  let held = lam state. lam. state in
  recursive let from = lam current.
    let state = current () in if isDone state then state.outputs else from (held (step state))
  in from (held (loop (opaque 0) initial (lam state. lam. state)))

-- The states at `times`. `step f t y slope h` gives the `y` and `slope` after a step of size h, and
-- `errors` for that y, which shrink as h^order.
let solveAdaptively = lam order. lam step. lam options. lam f. lam start : (Float, [Float]). lam times.
  match start with (t0, y0) in
  require (options.absolute > 0.0 && options.relative >= 0.0)
    "ODE: the absolute tolerance must be positive, and the relative one not negative";
  let way = foldl (lam way. lam t.
    require (absf (t - t0) < inf) "ODE: the times must be finite";
    atLeast way (absf (t - t0))) 0.0 times in
  let n = length y0 in
  let slopeAt = lam t. lam y.
    let slope = f t y in
    require (length slope == n) "ODE: the function must give one slope for each item of the state";
    if isConstant n then createUnrolled n (itemAt slope) else slope in
  let attempt = lam at.
    let size = _sizeAt at.level in
    let check = requireOf [(abi "operand.step", size)] in
    check (size > 4e-16 * absf at.t + 1e-300) "ODE: the solution blows up, or its slope is NaN";
    check (at.tries <= options.maxSteps)
      "ODE: the solver needs more than `maxSteps` steps; the equation may be stiff";
    let target = itemAt times (length at.outputs) in
    let arrives = absf (target - at.t) <= size in
    -- Only the step that arrives at a time depends on it, which gives the derivative in that time.
    let h = if arrives then target - at.t else if target < at.t then negf size else size in
    let next = step slopeAt at.t at.y at.slope h in
    let squaredError = _squaredNorm options at.y next.y next.errors in
    let level = _proposed order h squaredError in
    if !(squaredError <= 1.0) then {at with level = level, tries = at.tries + 1} else
    let moved = {at with y = next.y, slope = next.slope} in
    if arrives then
      -- A step that was cut short is no reason to slow down.
      {moved with t = target, outputs = snoc at.outputs next.y,
                  level = if level > at.level then level else at.level}
    else {moved with t = at.t + h, level = level, tries = at.tries + 1} in
  let y = createUnrolled n (itemAt y0) in
  let slope = slopeAt t0 y in
  _until (lam at. length at.outputs == length times) attempt
    {t = t0, y = y, slope = slope, level = _levelOf (_firstSize options y slope way), tries = 0,
     outputs = []}

-- `base` plus `scale` times the weighted sum of `vectors` at index i. The weights are scaled first,
-- so that little has to wait for the newest vector.
let combinedAt = lam base : Float. lam scale. lam weights. lam vectors. lam i.
  unrolled (length weights) base (lam sum. lam j.
    let share = itemAt weights j in
    if share == 0.0 then sum else sum + scale * share * itemAt (itemAt vectors j) i)
