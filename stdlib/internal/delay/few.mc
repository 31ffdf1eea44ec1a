-- Affine functions of a fixed few Gaussian variables, whose number the compiler passes first.
-- Each is Gaussian given those before it, and all are drawn at once.
include "./residues.mc"
include "../unrolling.mc"
include "./uses.mc"

type Row = {constant : Float, slopes : [Float], sd : Float}
type Variables = {rows : [Row], isDrawn : Bool}
type Plane = {cell : Ref Variables, constant : Float, slopes : [Float]}

let knownRow = lam index. lam value : Float.
  {constant = value, slopes = create index (lam. 0.0), sd = 0.0}

let start = lam size. ref {rows = create size (lam i. knownRow i 0.0), isDrawn = false}
let rowOf = lam cell : Ref Variables. lam index. itemAt (deref cell).rows index

let child = lam size. lam place : (Ref Variables, Int). lam mean : Plane. lam sd.
  checkPrior mean.constant sd;
  match place with (cell, index) in
  let row = {constant = mean.constant, slopes = create index (itemAt mean.slopes), sd = sd} in
  let rows = create size (lam i. if i == index then row else rowOf cell i) in
  modref cell {rows = rows, isDrawn = false};
  {cell = cell, constant = 0.0, slopes = create size (lam i. if i == index then 1.0 else 0.0)}

let prior = lam size. lam place : (Ref Variables, Int). lam mean.
  child size place {cell = place.0, constant = mean, slopes = create size (lam. 0.0)}

let bare = lam. lam x : Plane. x
let plus = lam. lam x : Plane. lam c. {x with constant = x.constant + c}
let minus = lam. lam x : Plane. lam c. {x with constant = x.constant - c}

let scaled = lam operation. lam size. lam x : Plane. lam c.
  {cell = x.cell, constant = scaledBy operation x.constant c,
   slopes = create size (lam i. scaledBy operation (itemAt x.slopes i) c)}

let times = scaled mulf
let over = scaled divf
let negated = lam size. lam x. times size x -1.0
let subtractedFrom = lam size. lam x. lam c. plus size (negated size x) c

let sum = lam size. lam x : Plane. lam y : Plane.
  {cell = x.cell, constant = x.constant + y.constant,
   slopes = create size (lam i. itemAt x.slopes i + itemAt y.slopes i)}

let difference = lam size. lam x. lam y. sum size x (negated size y)

-- Folds `step` over the variables that `mean` depends on, last first, and puts each one's row in its
-- place. `isError index slope` marks further residues. Gives what is left of the mean, and the outcome.
let climbed = lam size. lam mean : Plane. lam isError. lam start. lam skip. lam step.
  unrolled size (mean, start) (lam state. lam done.
    match state with (left, outcome) in
    let left : Plane = left in
    let index = size - 1 - done in
    let parent = rowOf mean.cell index in
    let slope = itemAt left.slopes index in
    if isConstant slope && slope == 0.0 then (left, skip outcome parent) else
    let isLeftOver =
      done > 0 && or (isResidue slope (itemAt mean.slopes index)) (isError index slope) in
    let slope = if isLeftOver then vanished slope else slope in
    let slopes = create index (lam i.
      slopeSum (slope * itemAt parent.slopes i) (itemAt left.slopes i)) in
    ({left with constant = left.constant + slope * parent.constant, slopes = slopes},
     step outcome parent slope left index))

let _noErrors = lam. lam. false

-- The error in the slope on each variable that the way up from `mean` gives.
let _errors = lam size. lam mean : Plane. lam noiseSd.
  let zeros = create size (lam. 0.0) in
  -- It takes three regressors for one to be the difference of others.
  if size < 3 then zeros else
  let first = itemAt mean.slopes in
  let gentlest = unrolled size inf (lam least. lam i. gentler least (first i)) in
  let hasVague = unrolled (size - 2) false (lam so. lam i.
    or so (isVague (rowOf mean.cell i).sd (first i) gentlest noiseSd)) in
  if !hasVague then zeros else
  let step = lam so : [(Float, Float)]. lam parent : Row. lam slope. lam. lam index.
    let bulk = wholeBulk (itemAt so index).0 parent.sd noiseSd in
    create size (lam i.
      if i >= index then itemAt so i else
      match (itemAt so i, itemAt parent.slopes i) with ((itsBulk, cancelled), link) in
      (itsBulk + bulk * link * link, atLeast cancelled (cancelledFrom slope (first index) link))) in
  let start = create size (lam. (0.0, 0.0)) in
  let found = (climbed size mean _noErrors start (lam so. lam. so) step).1 in
  create size (lam i. inheritedError (itemAt found i).0 (first i) (itemAt found i).1)

-- Gives the law of a value that is Gaussian around `mean`, and the rows given that value.
let conditioned = lam size. lam mean : Plane. lam sd. lam errors. lam value.
  let skip = lam so : (Float, [Row]). lam parent. (so.0, cons parent so.1) in
  let step = lam so : (Float, [Row]). lam parent : Row. lam slope. lam child : Plane. lam index.
    let learnt = learning slope parent.sd so.0 in
    (learnt.total,
     cons {constant = learnt.kept * parent.constant + learnt.gain * (value - child.constant),
           slopes = create index (lam i.
             learnt.kept * itemAt parent.slopes i - learnt.gain * itemAt child.slopes i),
           sd = learnt.sd} so.1) in
  let isError = lam index. lam slope. index < size - 2 && absf slope < itemAt errors index in
  match climbed size mean isError (sd, []) skip step with (top, (sd, rows)) in
  ({constant = top.constant, sd = sd}, rows)

let gaussian = lam size. lam. lam act. lam mean : Plane. lam sd.
  gaussianFamily.check mean.constant sd;
  let errors = _errors size mean sd in
  let law = (conditioned size mean sd errors 0.0).0 in
  let y = act.from (predictive law.constant law.sd) in
  modref mean.cell {rows = (conditioned size mean sd errors y).1, isDrawn = false};
  y

let gaussianGap = lam size. onGap (gaussian size) (difference size)

-- Draws all the variables. Each row's noise joins its constant. The slopes stay, so that huge
-- values can cancel in them.
let draw = lam size. lam. lam x : Plane.
  (if (deref x.cell).isDrawn then () else
    let rows = unrolled size [] (lam rows : [Row]. lam index.
      let row = rowOf x.cell index in
      snoc rows {row with constant = drawAround row.constant row.sd}) in
    modref x.cell {rows = rows, isDrawn = true});
  (climbed size x _noErrors () (lam. lam. ()) (lam. lam. lam. lam. lam. ())).0.constant
