-- The draws that every sampler is built from.
include "./special.mc"

-- The top 52 bits as the midpoint of one of 2^52 equal parts of the unit interval.
let unitOfBits = lam bits. bitsFloat (ori (srli bits 12) (floatBits 1.0)) - 0.9999999999999999

-- A uniform draw, strictly between 0 and 1.
let unitUniform : () -> Float = lam. unitOfBits (randomBits ())

-- The widths of a ziggurat's layers from the bottom up, then 0 (Marsaglia and Tsang, 2000). It
-- covers a falling curve with 256 layers of equal area, of which the bottom one stands for the tail
-- too.
let layerWidths = lam height. lam widthAt. lam tailStart : Float. lam tailArea.
  let area = tailStart * height tailStart + tailArea in
  recursive let stack = lam widths. lam width.
    if length widths == 255 then concat widths [width, 0.0]
    else stack (snoc widths width) (widthAt (height width + area / width))
  in stack [area / height tailStart] tailStart

let fallsUnder = lam height. lam widths : [Float]. lam layer. lam x.
  let bottom = height (itemAt widths layer) in
  bottom + unitUniform () * (height (itemAt widths (layer + 1)) - bottom) < height x

let bell = lam x. exp (-0.5 * x * x)
let gaussianTailStart = 3.654152885361009

let gaussianWidths = lam. once (lam.
  let tailArea = sqrt (0.5 * halfTurn) * erfc (gaussianTailStart * sqrt 0.5) in
  layerWidths bell (lam y. sqrt (-2.0 * log y)) gaussianTailStart tailArea)

-- Finishes a draw that fell on a layer's edge. A rejected point may be replaced by any exact draw,
-- so neither this nor the exponential's edge goes back to its ziggurat.
let gaussianEdge = lam point : (Int, Float).
  match point with (layer, x) in
  recursive let fromTail = lam.
    let excess = negf (log (unitUniform ())) / gaussianTailStart in
    if -2.0 * log (unitUniform ()) > excess * excess then gaussianTailStart + excess
    else fromTail ()
  in
  if layer == 0 then (if x < 0.0 then -1.0 else 1.0) * fromTail ()
  else if fallsUnder bell (gaussianWidths ()) layer x then x
  else sqrt (-2.0 * log (unitUniform ())) * cos (halfTurn * unitUniform ())

let standardGaussian : () -> Float = lam.
  let widths = gaussianWidths () in
  let bits = randomBits () in
  let layer = andi bits 255 in
  let x = (2.0 * unitOfBits bits - 1.0) * itemAt widths layer in
  if absf x < itemAt widths (layer + 1) then x else outlined gaussianEdge (layer, x)

let decay = lam x. exp (negf x)
let exponentialTailStart = 7.69711747013105

let exponentialWidths = lam. once (lam.
  layerWidths decay (lam y. negf (log y)) exponentialTailStart (decay exponentialTailStart))

let exponentialEdge = lam point : (Int, Float).
  match point with (layer, x) in
  if layer > 0 && fallsUnder decay (exponentialWidths ()) layer x then x
  else (if layer == 0 then exponentialTailStart else 0.0) - log (unitUniform ())

-- An Exponential draw of rate 1, which is strictly positive.
let standardExponential : () -> Float = lam.
  let widths = exponentialWidths () in
  let bits = randomBits () in
  let layer = andi bits 255 in
  let x = unitOfBits bits * itemAt widths layer in
  if x < itemAt widths (layer + 1) then x else outlined exponentialEdge (layer, x)

-- Marsaglia and Tsang's method for a shape of at least 1.
let gammaByRejection = lam shape. outlined (lam shape.
  let d = shape - 1.0 / 3.0 in
  let c = 1.0 / sqrt (9.0 * d) in
  recursive let attempt = lam.
    let z = standardGaussian () in
    let y = c * z in
    let growth = y * (3.0 + y * (3.0 + y)) in
    let u = unitUniform () in
    let square = z * z in
    if y > -1.0 &&
      (u < 1.0 - 0.0331 * square * square || log u < 0.5 * square + d * (3.0 * log1p y - growth))
    then d * (1.0 + y) * (1.0 + y) * (1.0 + y)
    else attempt ()
  in attempt ()) shape

-- The logarithm of a Gamma draw, which does not underflow at small shapes. It is always finite.
let logStandardGamma = lam shape.
  log (gammaByRejection (shape + 1.0)) + log (unitUniform ()) / atLeast 1e-306 shape

-- A Gamma draw of scale 1. It is strictly positive: one too small for a Float is rounded up.
let standardGamma = lam shape.
  if shape == 1.0 then standardExponential ()
  else if isConstant shape && shape <= 6.0 && shape == floorf shape
  then negf (log (loop (floorfi shape) 1.0 (lam product. lam. product * unitUniform ())))
  else if shape > 1.0 then gammaByRejection shape
  else outlined (lam shape. atLeast smallestNormal (exp (logStandardGamma shape))) shape

-- The total below which Gamma draws that are to be normalised are made again as logarithms. That is
-- exact, because their proportions are independent of their total.
let safeGammaTotal = 1e-10

let finiteDraw = lam message. lam x. requireOf [(anyParameter, x)] (absf x < inf) message; x
