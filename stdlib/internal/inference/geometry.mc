-- A geometry: coordinates in which the posterior is close to a standard Gaussian.
--
-- Located choices are standardised under their pseudo-observations, which gives the positions. A
-- whitened point becomes a position by a stretch along each of a few directions, a scale on each
-- coordinate, and a shift. That is a mass matrix which is diagonal, of low rank or dense.
include "./covariance.mc"
include "./gradient.mc"

let mostRank = 48

-- It holds no pointer. Its stretches follow it, and then its vectors.
type Geometry = Struct {size : Int, rank : Int, stepSize : Float}

let stretchesOf : Geometry -> Array Float = lam geometry.
  arrayAt "Float" (address geometry + roundUp (sizeOf "Geometry") 64)
let vectorOf = lam number. lam geometry : Geometry.
  itemsFrom (stretchesOf geometry) (mostRank + number * roundUp geometry.size 8)
let precisionsOf = vectorOf 0
let shiftsOf = vectorOf 1
let centreOf = vectorOf 2
let scalesOf = vectorOf 3
let directionOf = lam geometry. lam k. vectorOf (4 + k) geometry
let geometryBytes = lam geometry : Geometry. address (directionOf geometry geometry.rank) - address geometry

let newVector = lam team. lam size. newLargeArray team "Float" size

-- Leaves every located choice non-centred, and every scale 1.
let forgetGeometry = lam geometry : Geometry.
  geometry.rank := 0; geometry.stepSize := 0.5;
  times 3 (lam number. fill geometry.size (vectorOf number geometry) (lam. 0.0));
  fill geometry.size (scalesOf geometry) (lam. 1.0)

let newGeometry = lam team. lam size.
  let words = 8 + mostRank + (4 + mostRank) * roundUp size 8 in
  let geometry : Geometry = structAt "Geometry" (reserveLarge team (8 * words)) in
  geometry.size := size;
  forgetGeometry geometry;
  geometry

let usePseudoObservations = lam differentiator. lam geometry : Geometry.
  copyFloats geometry.size (columnOf differentiator precisionColumn) (precisionsOf geometry);
  copyFloats geometry.size (columnOf differentiator shiftColumn) (shiftsOf geometry)

let addMultiple = lam size. lam target : Array Float. lam factor. lam source : Array Float.
  times size (lam i. addAt target i (factor * at source i))

let stretchAlong = lam size. lam direction. lam stretch. lam vector.
  addMultiple size vector ((stretch - 1.0) * dot direction vector size) direction

let stretchBy = lam geometry : Geometry. lam k. lam power. lam vector.
  stretchAlong geometry.size (directionOf geometry k) (power (at (stretchesOf geometry) k)) vector

let toPosition = outlined (lam geometry : Geometry. lam whitened : Array Float. lam position : Array Float.
  match (geometry.size, geometry.rank, centreOf geometry, scalesOf geometry) with (size, rank, centre, scales) in
  (if rank > 0 then copyFloats size position whitened else ());
  times rank (lam k. stretchBy geometry (rank - 1 - k) (lam s. s) position);
  if rank > 0 then fill size position (lam i. at centre i + at scales i * at position i)
  else fill size position (lam i. at centre i + at scales i * at whitened i))

let toWhitened = outlined (lam geometry : Geometry. lam position : Array Float. lam whitened : Array Float.
  match (centreOf geometry, scalesOf geometry) with (centre, scales) in
  fill geometry.size whitened (lam i. (at position i - at centre i) / at scales i);
  times geometry.rank (lam k. stretchBy geometry k (divf 1.0) whitened))

let toWhitenedGradient = outlined (lam geometry : Geometry. lam gradient : Array Float. lam whitened : Array Float.
  let scales = scalesOf geometry in
  fill geometry.size whitened (lam i. at scales i * at gradient i);
  times geometry.rank (lam k. stretchBy geometry k (lam s. s) whitened))

-- The log of the volume of positions that a unit of whitened volume becomes.
let logVolumeOf = lam geometry : Geometry.
  let sumLogs = lam count. lam numbers. loop count 0.0 (lam sum. lam i. sum + log (at numbers i)) in
  sumLogs geometry.size (scalesOf geometry) + sumLogs geometry.rank (stretchesOf geometry)
