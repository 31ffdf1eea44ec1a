-- The SIR equations by Runge-Kutta, fitted to 50 days of reported cases. The early growth rate is
-- known far better than either rate, so the posterior is a thin ridge.
external cases : [Int]

type State = {s : Float, i : Float}

let population = 10000.0

mexpr
let beta = assume (Uniform 0.0 2.0) in
let gamma = assume (Uniform 0.0 1.0) in
let reported = assume (Beta 2.0 2.0) in
let slope = lam x : State.
  let infections = beta * x.s * x.i / population in
  {s = negf infections, i = infections - gamma * x.i} in
let move = lam x : State. lam h. lam k : State. {s = x.s + h * k.s, i = x.i + h * k.i} in
let halfDay = lam x.
  let h = 0.5 in
  let k1 = slope x in
  let k2 = slope (move x (h / 2.0) k1) in
  let k3 = slope (move x (h / 2.0) k2) in
  let k4 = slope (move x h k3) in
  move (move (move (move x (h / 6.0) k1) (h / 3.0) k2) (h / 3.0) k3) (h / 6.0) k4 in
foldl (lam x : State. lam count.
  let next = halfDay (halfDay x) in
  observe count (Poisson (0.1 + reported * (x.s - next.s)));
  next) {s = population - 5.0, i = 5.0} cases;
{beta = beta, gamma = gamma, reported = reported}
