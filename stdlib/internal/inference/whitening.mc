-- Fits a geometry to some traces, from their positions and the gradients there.
--
-- Along any line the best scale is the root of the positions' sd over the gradients' sd (Seyboldt
-- et al., 2026). On a Gaussian that needs no more draws than directions, and no mixing.
include "./leapfrog.mc"
include "./trace_store.mc"

-- A row for each trace, less the mean of all.
type Table = Struct {rows : Array Float, means : Array Float}

type Window = Struct {
  dynamics : Dynamics, room : Int, count : Int, traces : Array Int, store : TraceStore,
  isUnlocated : Bool,  -- whether it is known that no choice is located
  rows : Int, values : Table, slopes : Table,
  scratch : Array Float, projections : Array Float
}

let mostWindowWords = 6000000

let newWindow = lam dynamics : Dynamics. lam longest.
  match (teamOf dynamics, roundUp dynamics.size 8) with (team, size) in
  let window : Window = newStruct team "Window" in
  let room = lesser longest (greater 16 (mostWindowWords / (2 * size + 8 * dynamics.walker.current.length + 1))) in
  let newTable = lam.
    let table : Table = newStruct team "Table" in
    table.rows := newVector team (room * size); table.means := newVector team size;
    table in
  window.dynamics := dynamics; window.room := room;
  window.traces := newArray team "Int" room; window.store := newTraceStore team 32;
  window.values := newTable (); window.slopes := newTable ();
  window.scratch := newVector team (4 * size); window.projections := newVector team room;
  window

let emptyWindow = lam window : Window. window.count := 0; dropAdded window.store

let addToWindow = lam window : Window. lam trace.
  if window.count == window.room then () else
  put window.traces window.count (address (stored window.store trace));
  window.count := window.count + 1

let nthVector = lam window : Window. lam vectors : Array Float. lam n.
  itemsFrom vectors (n * roundUp window.dynamics.size 8)
let rowIn = lam window. lam table : Table. nthVector window table.rows

let centre = outlined (lam window : Window. lam table : Table.
  let size = window.dynamics.size in
  fill size table.means (lam. 0.0);
  times window.rows (lam row. addMultiple size table.means (1.0 / int2float window.rows) (rowIn window table row));
  times window.rows (lam row. addMultiple size (rowIn window table row) -1.0 table.means))

-- Fills the tables from columns of the tape.
let tabulate = outlined (lam window : Window. lam ofValues. lam ofSlopes.
  match window.dynamics with {differentiator = differentiator, size = size} in
  let slopes = columnOf differentiator ofSlopes in
  let eachTable = lam action. action window.values ofValues; action window.slopes ofSlopes in
  window.rows := 0;
  times window.count (lam i.
    if locate differentiator (traceAt (at window.traces i)) == minusInfinity ||
      !(dot slopes slopes size < 1e300) then () else
    eachTable (lam table. lam column. copyFloats size (rowIn window table window.rows) (columnOf differentiator column));
    window.rows := window.rows + 1);
  eachTable (lam table. lam. centre window table))

-- For each coordinate, the mean of its product in two tables. It goes in that vector of the scratch.
let covariances = outlined (lam window : Window. lam first : Table. lam second : Table. lam number.
  match (window.dynamics.size, 1.0 / int2float window.rows) with (size, share) in
  let sums = nthVector window window.scratch number in
  fill size sums (lam. 0.0);
  times window.rows (lam row.
    match (rowIn window first row, rowIn window second row) with (a, b) in
    times size (lam i. addAt sums i (share * at a i * at b i)));
  sums)

-- A pseudo-observation is the line fitted to the slope of all that follows a located choice. How
-- later choices are standardised changes only the noise about that line, so a fit replaces an
-- earlier one if it has less than `noises`. Gives whether any choice is located.
let fitPseudoObservations = outlined (lam window : Window. lam noises : Array Float.
  match (window.values, window.slopes, window.dynamics.geometry) with (values, slopes, geometry) in
  tabulate window valueColumn valueGradientColumn;
  let ofValues = covariances window values values 0 in
  let ofSlopes = covariances window slopes slopes 1 in
  let ofBoth = covariances window values slopes 2 in
  times geometry.size (lam i.
    let explained = between 1e-9 1.0 (at ofBoth i * at ofBoth i / (at ofValues i * at ofSlopes i)) in
    let noise = (1.0 - explained) * at ofSlopes i in
    if !(at ofValues i > 0.0 && noise <= at noises i) then () else
    -- A line that may be mere noise is shrunk to nothing.
    let trust = between 0.0 1.0 (1.0 - 2.0 * (1.0 - explained) / (int2float window.rows * explained)) in
    let slope = trust * at slopes.means i in
    -- No observation lies many of its own sds from the posterior.
    let precision = between (slope * slope / 9.0) 1e300 (negf trust * at ofBoth i / at ofValues i) in
    put noises i noise;
    put (precisionsOf geometry) i precision;
    put (shiftsOf geometry) i (slope + precision * at values.means i));
  usePseudoObservations window.dynamics.differentiator geometry;
  dot ofSlopes ofSlopes geometry.size > 0.0)

let fitScales = outlined (lam window : Window.
  let geometry = window.dynamics.geometry in
  match (geometry.size, scalesOf geometry) with (size, scales) in
  tabulate window positionColumn gradientColumn;
  let ofValues = covariances window window.values window.values 0 in
  let ofSlopes = covariances window window.slopes window.slopes 1 in
  fill size scales (lam i.
    let fitted = sqrt (sqrt (at ofValues i / at ofSlopes i)) in
    -- A slope that hardly varies, as in an exponential tail, would give a huge scale.
    let most = sqrt (at ofValues i) * 4.0 + 4.0 * at scales i in
    if fitted > 1e-150 then between 0.0 most fitted else at scales i);
  copyFloats size (centreOf geometry) window.values.means;
  geometry.rank := 0;
  times window.rows (lam row.
    match (rowIn window window.values row, rowIn window window.slopes row) with (values, slopes) in
    fill size values (lam i. at values i / at scales i);
    fill size slopes (lam i. at slopes i * at scales i)))

let powerIterations = 6

-- On a standard Gaussian each slope cancels its position. This is about the direction in which they
-- fail the most to do so.
let findWorstFitted = outlined (lam window : Window. lam direction.
  let size = window.dynamics.size in
  let misfit = lam row.
    match (rowIn window window.values row, rowIn window window.slopes row) with (values, slopes) in
    lam i. at values i + at slopes i in
  drawGaussians size window.dynamics.walker.stream direction;
  times powerIterations (lam.
    fill window.rows window.projections (lam row.
      let item = misfit row in loop size 0.0 (lam sum. lam i. addAnyOrder sum (item i * at direction i)));
    fill size direction (lam. 0.0);
    times window.rows (lam row.
      match (misfit row, at window.projections row) with (item, factor) in
      times size (lam i. addAt direction i (factor * item i)));
    let inverse = 1.0 / sqrt (dot direction direction size) in
    fill size direction (lam i. inverse * at direction i)))

-- A wide and a narrow direction can misfit equally, and hide each other in a mixture. This turns
-- such a mixture to the wide one.
let turnWide = outlined (lam window : Window. lam direction : Array Float. lam turned : Array Float.
  let size = window.dynamics.size in
  let normalise = lam. let inverse = 1.0 / sqrt (dot turned turned size) in fill size turned (lam i. inverse * at turned i) in
  fill size turned (lam. 0.0);
  times window.rows (lam row.
    let add = lam sign. lam table. let it = rowIn window table row in addMultiple size turned (sign * dot it direction size) it in
    add 1.0 window.values; add -1.0 window.slopes);
  normalise ();
  addMultiple size turned 1.0 direction;
  normalise ())

-- The best stretch along a direction, and the correlation there of position and slope.
let fitAlong = outlined (lam window : Window. lam direction : Array Float.
  match loop window.rows (0.0, 0.0, 0.0) (lam sums. lam row.
    let along = lam table. dot (rowIn window table row) direction window.dynamics.size in
    match (along window.values, along window.slopes) with (x, slope) in
    (sums.0 + x * x, sums.1 + slope * slope, sums.2 - x * slope))
  with (ofValues, ofSlopes, ofBoth) in
  (sqrt (sqrt (ofValues / ofSlopes)), ofBoth / sqrt (ofValues * ofSlopes)))

let stretchTables = outlined (lam window : Window. lam direction. lam ofValues. lam ofSlopes.
  times window.rows (lam row.
    stretchAlong window.dynamics.size direction ofValues (rowIn window window.values row);
    stretchAlong window.dynamics.size direction ofSlopes (rowIn window window.slopes row)))

-- Where no stretch makes the posterior Gaussian, as for the scale of a hierarchy, it is both wide and
-- steep, and is the slowest to mix. The step is set by all directions, so a few may be made steeper.
let boostFor = lam size. lam correlation.
  let spread = 1.0 / sqrt (between 0.01 1.0 correlation) in
  between 1.0 spread (1.0 * sqrt (sqrt (int2float size)) / spread)

let fewestForDirections = 16
let mostMisses = 3

-- Each direction costs every step a few passes over the coordinates, so a cheap model gets only
-- those that matter most.
let fitDirections = lam window : Window. lam rank.
  match window.dynamics with {differentiator = differentiator, size = size, geometry = geometry} in
  let cost = int2float ((size + 100) * differentiator.gradients) / int2float (differentiator.statements + 1) in
  let least = 1.15 + between 0.0 0.5 (2.0 * cost) in
  let pays = lam stretch. stretch > 1e-8 && stretch < 1e8 && (stretch > least || stretch * least < 1.0) in
  let keep = lam stretch. put (stretchesOf geometry) geometry.rank stretch; geometry.rank := geometry.rank + 1 in
  recursive let add = lam misses.
    if misses == mostMisses || geometry.rank == rank then () else
    let direction = directionOf geometry geometry.rank in
    findWorstFitted window direction;
    let turned = nthVector window window.scratch 0 in
    (if pays (fitAlong window direction).0 then () else
     turnWide window direction turned;
     if pays (fitAlong window turned).0 then copyFloats size direction turned else ());
    match fitAlong window direction with (stretch, correlation) in
    if pays stretch then keep stretch; stretchTables window direction (1.0 / stretch) stretch; add misses else
    let boosted = stretch * boostFor size correlation in
    stretchTables window direction 0.0 0.0;
    if pays boosted then keep boosted; add misses else add (misses + 1)
  in if size > 1 && window.rows >= fewestForDirections then add 0 else ()

let centringPrecision = 1e40

-- Pseudo-observations are fitted under those in use, under centred choices, and under the new ones.
let fitGeometry = outlined (lam window : Window. lam rank.
  match (window.dynamics, nthVector window window.scratch 3) with ({differentiator = differentiator, size = size}, noises) in
  fill size noises (lam. 1e300);
  (if window.isUnlocated || !(fitPseudoObservations window noises) then window.isUnlocated := window.isUnlocated || window.rows > 4 else
   fill size (columnOf differentiator precisionColumn) (lam. centringPrecision);
   fill size (columnOf differentiator shiftColumn) (lam. 0.0);
   times 2 (lam. fitPseudoObservations window noises; ()));
  fitScales window;
  fitDirections window rank;
  relocate window.dynamics)
