-- Functions with no branch or table, so that they vectorise. exp and log are within about 1 ulp.
include "./machine.mc"

let ln2High = 0.6931471803691238
let ln2Low = 1.9082149292705877e-10

-- A number whose addition leaves the nearest whole number in the low bits.
let roundingShift = 6755399441055744.0

let polynomial = lam coefficients : [Float]. lam x.
  let degree = length coefficients - 1 in
  loop degree (itemAt coefficients degree) (lam sum. lam i.
    sum * x + itemAt coefficients (degree - 1 - i))

-- A polynomial as two chains of half the length, which the processor can overlap.
let splitPolynomial = lam even. lam odd. lam x : Float.
  polynomial even (x * x) + x * polynomial odd (x * x)

-- e^x as a factor near 1, and a power of two in the low bits of an Int.
let expParts = lam x : Float.
  let shifted = addInOrder (x * 1.4426950408889634) roundingShift in
  let power = addInOrder shifted (negf roundingShift) in
  let r = x - power * ln2High - power * ln2Low in
  let tail = splitPolynomial
    [0.5000000000000001, 0.04166666666662413, 0.0013888888917213717, 2.4801521295954376e-5,
     2.7620088445409746e-7]
    [0.16666666666666669, 0.008333333333330062, 0.00019841269863053618, 2.7557268459997064e-6,
     2.510038549551032e-8] r in
  (1.0 + (r + r * r * tail), floatBits shifted)

-- e^x for x between -708 and 709.
let moderateExp = lam x.
  match expParts x with (factor, power) in bitsFloat (floatBits factor + slli power 52)

let powerOfTwo = lam power. bitsFloat (slli (power + 1023) 52)

let vectorExp = lam x : Float.
  let bounded = if x > 710.0 then 710.0 else x in
  match expParts (if bounded < -746.0 then -746.0 else bounded) with (factor, bits) in
  -- In two halves, so that overflow and underflow come out right. The bias keeps them positive.
  let power = bits - floatBits roundingShift + 2048 in
  let half = srli power 1 in
  factor * powerOfTwo (half - 1024) * powerOfTwo (power - half - 1024)

let vectorLog = lam x : Float.
  let isTiny = x < 2.2250738585072014e-308 in
  let scaled = x * 18014398509481984.0 in
  -- Split at sqrt 1/2, so that the fraction is as near 1 as can be.
  let split = floatBits 0.7071067811865476 in
  let bits = floatBits (if isTiny then scaled else x) + (floatBits 1.0 - split) in
  let power = addInOrder (bitsFloat (srli bits 52 + floatBits roundingShift))
    (if isTiny then -1077.0 - roundingShift else -1023.0 - roundingShift) in
  let f = addInOrder (bitsFloat (andi bits 4503599627370495 + split)) -1.0 in
  let s = f / (2.0 + f) in
  let series = s * s * splitPolynomial
    [0.666666666666667, 0.28571428626001427, 0.18182889433757515, 0.14616576421644387]
    [0.3999999999989945, 0.22222211130560726, 0.15331711346672997] (s * s) in
  let halfSquare = 0.5 * f * f in
  let finite = power * ln2High + (f - (halfSquare - (s * (halfSquare + series) + power * ln2Low))) in
  let positive = if x < 1.0 / 0.0 then finite else x in
  let other = if x == 0.0 then -1.0 / 0.0 else mistaken in
  if x <= 0.0 then other else positive

-- log (1 + x). The second term is what rounding 1 + x lost.
let vectorLog1p = lam x : Float.
  let rounded = addInOrder 1.0 x in
  let lost = addInOrder x (addInOrder 1.0 (negf rounded)) / rounded in
  addInOrder (vectorLog rounded) (if absf lost < 1.0 then lost else 0.0)

-- log Gamma x by Stirling's series, after moving a small x up by 8. The error is below 1e-14, or 2
-- ulp.
let vectorPositiveLgamma = lam x : Float.
  let isSmall = x < 8.0 in
  let pairs = x * (x + 7.0) in
  let passed = pairs * (pairs + 6.0) * (pairs + 10.0) * (pairs + 12.0) in
  let z = if isSmall then x + 8.0 else x in
  let inverse = 1.0 / z in
  let series = inverse * polynomial
    [1.0 / 12.0, -1.0 / 360.0, 1.0 / 1260.0, -1.0 / 1680.0, 1.0 / 1188.0, -691.0 / 360360.0,
     1.0 / 156.0] (inverse * inverse) in
  (z - 0.5) * (vectorLog z - 1.0) + (0.4189385332046728 + series) -
  vectorLog (if isSmall then passed else 1.0)
