-- exp and log with no branch or table, so that they vectorise. Both are within about 1 ulp.
include "./machine.mc"

let ln2High = 0.6931471803691238
let ln2Low = 1.9082149292705877e-10

-- Adding this leaves the nearest whole number in the low bits.
let roundingShift = 6755399441055744.0

let polynomial = lam coefficients : [Float]. lam x.
  let degree = length coefficients - 1 in
  loop degree (itemAt coefficients degree) (lam sum. lam i.
    sum * x + itemAt coefficients (degree - 1 - i))

-- Two chains of half the length, as the processor can overlap them.
let splitPolynomial = lam even. lam odd. lam x : Float.
  polynomial even (x * x) + x * polynomial odd (x * x)

-- e^x as a factor near 1, and a power of two in the low bits of an Int.
let expParts = lam x : Float.
  let shifted = x * 1.4426950408889634 + roundingShift in
  let power = shifted - roundingShift in
  let r = x - power * ln2High - power * ln2Low in
  let tail = splitPolynomial
    [0.5000000000000001, 0.04166666666662413, 0.0013888888917213717, 2.4801521295954376e-5,
     2.7620088445409746e-7]
    [0.16666666666666669, 0.008333333333330062, 0.00019841269863053618, 2.7557268459997064e-6,
     2.510038549551032e-8] r in
  (1.0 + (r + r * r * tail), floatBits shifted)

-- For x between -708 and 709.
let moderateExp = lam x.
  match expParts x with (factor, power) in bitsFloat (floatBits factor + slli power 52)
