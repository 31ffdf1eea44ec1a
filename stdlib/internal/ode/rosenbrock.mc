-- A step of Hairer and Wanner's RODAS, an L-stable Rosenbrock pair of orders 4 and 3.
--
-- With J and d the derivatives of f in the state and in time, each stage solves
--   (I - gamma h J) u = gamma (h f (t + share h, y + a . earlier) + c . earlier + drift h^2 d)
include "./adaptive.mc"

let _gamma = 0.25
let _fifth = [1.221224509226641, 6.019134481288629, 12.53708332932087, -0.687886036105895]

-- Those after the first, whose drift is gamma. The last u is also the estimate of the error.
let _stages = [
  {share = 0.386, drift = -0.1043, a = [1.544], c = [-5.6688]},
  {share = 0.21, drift = 0.1035, a = [0.9466785280815826, 0.2557011698983284],
   c = [-2.430093356833875, -0.2063599157091915]},
  {share = 0.63, drift = -0.0362, a = [3.314825187068521, 2.896124015972201, 0.9986419139977817],
   c = [-0.1073529058151375, -9.594562251023355, -20.47028614809616]},
  {share = 1.0, drift = 0.0, a = _fifth,
   c = [7.496443313967647, -10.24680431464352, -33.99990352819905, 11.7089089320616]},
  {share = 1.0, drift = 0.0, a = snoc _fifth 1.0,
   c = [8.083246795921522, -7.981132988064893, -31.52159432874371, 16.31930543123136,
        -6.058818238834054]}]

let _identityAt = lam i : Int. lam j. if i == j then 1.0 else 0.0

-- The function that solves n equations with the matrix `entry`, by Gauss-Jordan elimination with
-- partial pivoting. A singular matrix gives NaN, so the step is tried again at a smaller size.
let _solverOf = lam n. lam entry.
  let at = lam rows. lam i. lam j. itemAt (itemAt rows i) j in
  let matrix = lam entry. createUnrolled n (lam i. createUnrolled (2 * n) (entry i)) in
  let pivoted = lam rows. lam k. loopUnrolled n rows (lam rows. lam i.
    if i > k && absf (at rows i k) > absf (at rows k k)
    then createUnrolled n (lam j. itemAt rows (if j == k then i else if j == i then k else j))
    else rows) in
  let reduced = loopUnrolled n
    (matrix (lam i. lam j. if j < n then entry i j else _identityAt i (j - n)))
    (lam rows. lam k.
      let rows = pivoted rows k in
      let scale = 1.0 / at rows k k in
      matrix (lam i. lam j.
        if j <= k then 0.0 else
        let pivot = at rows k j * scale in
        if i == k then pivot else at rows i j - at rows i k * pivot)) in
  lam right. createUnrolled n (lam i.
    loopUnrolled n 0.0 (lam sum. lam j. sum + at reduced i (n + j) * itemAt right j))

-- The code of a step grows as the cube of the state's length, so a longer one is left to loops.
let _mostUnrolled = 5

let rosenbrockStep = lam f : Float -> [Float] -> [Float]. lam t. lam y. lam slope. lam h.
  let n = if isConstant (length y) && length y > _mostUnrolled then opaque (length y) else length y in
  let vector = createUnrolled (length y) in
  -- An infinite derivative, as of a root at 0, would stop the solver. Without it, steps are shorter.
  let finite = mapUnrolled (lam x. if absf x < inf then x else 0.0) in
  let columns = createUnrolled n (lam j. finite (diff (f t) y (vector (_identityAt j)))) in
  let inTime = finite (diff (lam t. f t y) t 1.0) in
  let solve = _solverOf n (lam i. lam j. _identityAt i j - _gamma * h * itemAt (itemAt columns j) i) in
  let stage = lam slope. lam drift. lam c. lam earlier. solve (vector (lam i.
    combinedAt (_gamma * drift * h * h * itemAt inTime i) _gamma c earlier i +
    _gamma * h * itemAt slope i)) in
  match
    unrolled (length _stages) (y, [stage slope _gamma [] []]) (lam sofar. lam index.
      let row = itemAt _stages index in
      let state = vector (lam i. combinedAt (itemAt y i) 1.0 row.a sofar.1 i) in
      (state, snoc sofar.1 (stage (f (t + row.share * h) state) row.drift row.c sofar.1)))
  with (embedded, us) in
  let errors = vector (itemAt (itemAt us (length _stages))) in
  let result = vector (lam i. itemAt embedded i + itemAt errors i) in
  {y = result, slope = f (t + h) result, errors = errors}
