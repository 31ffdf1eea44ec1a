-- The slopes that the rules of `corepl/gradients/rules.py` need.
include "./vector_math.mc"

let scaledChange = lam change : Float. lam slope.
  let product = change * slope in if happensToEqual change 0.0 then 0.0 else product

let signedLike = lam x : Float. lam change. if x < 0.0 then negf change else change
let onePlusSquare = lam x : Float. 1.0 + x * x
let overSquaredLength = lam x : Float. lam y. x / (x * x + y * y)

let powerSlopeInBase = lam base. lam exponent.
  if happensToEqual exponent 0.0 then 0.0 else exponent * pow base (exponent - 1.0)
let powerSlopeInExponent = lam base. lam power.
  if power == 0.0 then 0.0 else if base == 0.0 then 0.0 / 0.0 else power * log base

-- The derivative of Stirling's series, after moving a small x up by 8.
let positiveDigamma = lam x : Float.
  let isSmall = x < 8.0 in
  let pairs = x * (x + 7.0) in
  match (pairs * (pairs + 12.0), (pairs + 6.0) * (pairs + 10.0)) with (outer, inner) in
  let passed = (2.0 * x + 7.0) * ((2.0 * pairs + 12.0) * inner + (2.0 * pairs + 16.0) * outer) in
  let z = if isSmall then x + 8.0 else x in
  let inverse = 1.0 / z in
  let series = inverse * inverse * polynomial
    [1.0 / 12.0, -1.0 / 120.0, 1.0 / 252.0, -1.0 / 240.0, 1.0 / 132.0, -691.0 / 32760.0, 1.0 / 12.0]
    (inverse * inverse) in
  log z - 0.5 * inverse - series - (if isSmall then passed / (outer * inner) else 0.0)

let digamma = lam x.
  let halfTurn = 3.141592653589793 in
  positiveDigamma (if x > 0.0 then x else 1.0 - x) -
  (if x > 0.0 then 0.0 else halfTurn / tan (halfTurn * x))
