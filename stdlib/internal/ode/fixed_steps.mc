-- The methods of `solveode`. Each takes the record of its fields, and touches a state only through
-- `add` and `smul`. `corepl/frontend/calculus.py` puts together the names in this file.
include "../special.mc"

let stepSizeByDefault = 0.05
let addByDefault = addf
let smulByDefault = mulf
let okByDefault = lam. lam. false
let nByDefault = 10

-- x + h v
let _moved = lam method. lam x. lam h : Float. lam v. method.add x (method.smul h v)

-- Single steps, of size h from the state x at time t.

let _euler = lam method. lam f. lam t : Float. lam x. lam h. _moved method x h (f t x)

let _rungeKutta = lam method. lam f. lam t : Float. lam x. lam h.
  let k1 = f t x in
  let k2 = f (t + 0.5 * h) (_moved method x (0.5 * h) k1) in
  let k3 = f (t + 0.5 * h) (_moved method x (0.5 * h) k2) in
  let k4 = f (t + h) (_moved method x h k3) in
  _moved method x (h / 6.0) (_moved method (method.add k1 k4) 2.0 (method.add k2 k3))

let _averagedEuler = lam method. lam f. lam t. lam x. lam h.
  let count = int2float method.n in
  let total = loop (method.n - 1) (f t x) (lam sum. lam k.
    method.add sum (f (t + int2float (k + 1) * method.stepSize / count) x)) in
  _moved method x (h / count) total

-- Calls `solve h isLast` unless there is no way to go. h is a full step towards the end, and
-- `isLast t` says whether one from t would reach it.
let _towards = lam method. lam start. lam finish. lam solve.
  require (method.stepSize >= 0.0) "solveode: the step size must not be negative";
  if happensToEqual start.0 finish then start else
  let sign = if finish < start.0 then -1.0 else 1.0 in
  let h = sign * method.stepSize in
  solve h (lam t. !(sign * addInOrder t h < sign * finish))

let _unchecked = lam step. lam method. lam f. lam start. lam finish.
  _towards method start finish (lam h. lam isLast.
    -- Counting first makes the steps a `loop`, which keeps a short state in registers.
    recursive let countFrom = lam t. lam count.
      if isLast t then count else countFrom (addInOrder t h) (count + 1)
    in
    let full = countFrom start.0 0 in
    loop (full + 1) start (lam at. lam i.
      let size = if i == full then finish - at.0 else h in
      (addInOrder at.0 size, step method f at.0 at.1 size)))

let _checked = lam step. lam method. lam f. lam start. lam finish.
  _towards method start finish (lam h. lam isLast.
    recursive let from = lam t. lam x.
      let size = if isLast t then finish - t else h in
      let half = 0.5 * size in
      let whole = step method f t x size in
      let halves = step method f (t + half) (step method f t x half) half in
      if !(method.ok halves whole) then (t, x)
      else if isLast t then (t + size, halves)
      else from (t + size) halves
    in from start.0 start.1)

let solveByRK4 = lam method. _unchecked _rungeKutta method
let solveByDefault = solveByRK4
let solveByEF = lam method. _unchecked _euler method
let solveByRK4EC = lam method. _checked _rungeKutta method
let solveByEFEC = lam method. _checked _euler method

let solveByEFA = lam method. lam f. lam start. lam finish.
  require (method.n > 0) "solveode: `n` must be positive";
  _unchecked _averagedEuler method f start finish
