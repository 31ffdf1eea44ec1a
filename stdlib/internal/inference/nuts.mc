-- The No-U-Turn sampler (Hoffman and Gelman, 2014), with multinomial choice along the trajectory
-- and the turning test on sums of momenta (Betancourt, 2017).
include "./leapfrog.mc"

let deepestTree = 10
let divergentError = 1000.0

-- A run of consecutive points, by the momenta at its ends and the sum of all.
type Span = Struct {first : Array Float, last : Array Float, sum : Array Float}

type Nuts = Struct {
  dynamics : Dynamics, ends : Array Point, candidate : Point, spans : Array Span, mostDepth : Int,
  -- Of the latest transition. Weights are relative to that of its start.
  startEnergy : Float, newWeight : Float, steps : Int, acceptance : Float, depth : Int,
  divergence : Int  -- 0 if there was none; else a place, or -1 less the number of a site
}

let newNuts = lam dynamics : Dynamics.
  match (teamOf dynamics, dynamics.size) with (team, size) in
  let nuts : Nuts = newStruct team "Nuts" in
  nuts.dynamics := dynamics; nuts.mostDepth := deepestTree;
  nuts.candidate := newPoint team size;
  nuts.ends := newArray team "Point" 2;
  times 2 (lam i. copyBytes (address (at nuts.ends i)) (address (newPoint team size)) (sizeOf "Point"));
  nuts.spans := newArray team "Span" (deepestTree + 2);
  times (deepestTree + 2) (lam i.
    let span = at nuts.spans i in
    span.first := newVector team size; span.last := newVector team size; span.sum := newVector team size);
  nuts

let beginSpan = lam size. lam span : Span. lam momentum : Array Float.
  copyFloats size span.first momentum; copyFloats size span.last momentum; copyFloats size span.sum momentum

-- Extends a span by the next, and gives whether it has not turned back: neither as a whole, nor
-- either part with the nearest point of the other.
let joinSpans = outlined (lam size. lam early : Span. lam late : Span.
  match (early.first, early.last, early.sum, late.first, late.last, late.sum) with (a, b, ab, c, d, cd) in
  let plus = addAnyOrder in
  let sums = loop size (0.0, 0.0, 0.0, 0.0, 0.0, 0.0) (lam s. lam i.
    match (at ab i + at cd i, at ab i + at c i, at b i + at cd i) with (whole, left, right) in
    (plus s.0 (whole * at a i), plus s.1 (whole * at d i), plus s.2 (left * at a i),
     plus s.3 (left * at c i), plus s.4 (right * at b i), plus s.5 (right * at d i))) in
  addMultiple size ab 1.0 cd;
  early.last := d; late.last := b;
  sums.0 > 0.0 && sums.1 > 0.0 && sums.2 > 0.0 && sums.3 > 0.0 && sums.4 > 0.0 && sums.5 > 0.0)

let energyOf = lam size. lam point : Point. kineticEnergy size point - point.logDensity

-- The line at which the run died, or else the draw that was being thrown the hardest.
let blameDivergence = lam dynamics : Dynamics. lam point : Point.
  if dynamics.differentiator.diedAt > 0 then dynamics.differentiator.diedAt else
  match (point.whitened, dynamics.current.whitened) with (now, before) in
  let distance = lam i. let d = absf (at now i - at before i) in if d == d then d else 0.0 in
  let worst = loop dynamics.size 0 (lam worst. lam i. if distance i > distance worst then i else worst) in
  let site = ref 0 in
  eachCoordinate dynamics.walker.current (lam i. lam choice. if i == worst then modref site choice.site else ());
  -1 - deref site

-- Takes a step, and gives whether it did not diverge.
let addLeaf = lam nuts : Nuts. lam point : Point. lam step. lam span : Span.
  let dynamics = nuts.dynamics in
  leapfrog dynamics point step;
  nuts.steps := nuts.steps + 1;
  let error = energyOf dynamics.size point - nuts.startEnergy in
  if !(error < divergentError) then nuts.divergence := blameDivergence dynamics point; false else
  let weight = exp (if error < -600.0 then 600.0 else negf error) in
  nuts.acceptance := nuts.acceptance + (if weight < 1.0 then weight else 1.0);
  nuts.newWeight := nuts.newWeight + weight;
  (if uniform dynamics.walker.stream * nuts.newWeight <= weight
   then copyPoint dynamics.size nuts.candidate point; keepValues dynamics nuts.candidate else ());
  beginSpan dynamics.size span point.momentum;
  true

-- Adds 2^depth points, and gives whether they may be used.
recursive let addTree = lam nuts : Nuts. lam point : Point. lam step : Float. lam depth. lam span : Span.
  if depth == 0 then addLeaf nuts point step span else
  let late = at nuts.spans (depth + 1) in
  addTree nuts point step (depth - 1) span && addTree nuts point step (depth - 1) late &&
  joinSpans nuts.dynamics.size span late
end

-- Moves the current point, but not yet the walker.
let transition = outlined (lam nuts : Nuts. lam stepSize.
  let dynamics = nuts.dynamics in
  match (dynamics.size, dynamics.walker.stream, at nuts.spans 0, at nuts.spans 1) with (size, stream, whole, added) in
  drawGaussians size stream (at nuts.ends 0).momentum;
  copyFloats size (at nuts.ends 1).momentum (at nuts.ends 0).momentum;
  times 2 (lam i. copyPoint size (at nuts.ends i) dynamics.current);
  beginSpan size whole (at nuts.ends 0).momentum;
  nuts.startEnergy := energyOf size (at nuts.ends 0);
  nuts.steps := 0; nuts.acceptance := 0.0; nuts.divergence := 0;
  -- `whole` runs towards the end that was last extended.
  recursive let double = lam depth. lam weight. lam lastSide.
    let side = uniformBelow stream 2 in
    (if side == lastSide then () else let first = whole.first in whole.first := whole.last; whole.last := first);
    nuts.newWeight := 0.0; nuts.depth := depth + 1;
    if !(addTree nuts (at nuts.ends side) (if side == 1 then stepSize else negf stepSize) depth added) then () else
    (if uniform stream * weight < nuts.newWeight
     then let chosen = nuts.candidate in nuts.candidate := dynamics.current; dynamics.current := chosen
     else ());
    if joinSpans size whole added && depth + 1 < nuts.mostDepth
    then double (depth + 1) (weight + nuts.newWeight) side else ()
  in double 0 1.0 1;
  nuts.acceptance := nuts.acceptance / int2float nuts.steps)
