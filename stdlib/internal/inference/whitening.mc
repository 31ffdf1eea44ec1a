-- Fits a geometry to some traces, from their positions and the gradients there.
--
-- Along any line the best scale is the root of the positions' sd over the gradients' sd (Seyboldt
-- et al., 2026). On a Gaussian that needs no more draws than directions, and no mixing.
include "./leapfrog.mc"
include "./trace_store.mc"

-- Two tables with a row for each trace: of values and of slopes.
type Window = Struct {
  dynamics : Dynamics, room : Int, count : Int, traces : Array Int, store : TraceStore,
  rows : Int, values : Array Float, slopes : Array Float,
  valueMeans : Array Float, slopeMeans : Array Float, scratch : Array Float, projections : Array Float
}

let mostWindowWords = 4000000

let newWindow = lam dynamics : Dynamics. lam longest.
  match (teamOf dynamics, roundUp dynamics.size 8) with (team, size) in
  let window : Window = newStruct team "Window" in
  let room = lesser longest (greater 16 (mostWindowWords / (2 * size + 8 * dynamics.walker.current.length + 1))) in
  window.dynamics := dynamics; window.room := room;
  window.traces := newArray team "Int" room; window.store := newTraceStore team;
  window.values := newVector team (room * size); window.slopes := newVector team (room * size);
  window.valueMeans := newVector team size; window.slopeMeans := newVector team size;
  window.scratch := newVector team (3 * size); window.projections := newVector team room;
  window

let emptyWindow = lam window : Window. window.count := 0; dropAdded window.store

let addToWindow = lam window : Window. lam trace.
  if window.count == window.room then () else
  put window.traces window.count (address (stored window.store trace));
  window.count := window.count + 1

let rowIn = lam window : Window. lam table : Array Float. lam row.
  itemsFrom table (row * roundUp window.dynamics.size 8)

let centreColumns = outlined (lam window : Window. lam table : Array Float. lam means : Array Float.
  let size = window.dynamics.size in
  fill size means (lam. 0.0);
  times window.rows (lam row. addMultiple size means (1.0 / int2float window.rows) (rowIn window table row));
  times window.rows (lam row. addMultiple size (rowIn window table row) -1.0 means))

-- Fills the tables from two columns of the tape, less their means.
let tabulate = outlined (lam window : Window. lam ofValues. lam ofSlopes.
  match window.dynamics with {differentiator = differentiator, size = size} in
  window.rows := 0;
  times window.count (lam i.
    let slopes = columnOf differentiator ofSlopes in
    if locate differentiator (traceAt (at window.traces i)) == minusInfinity ||
      !(dot slopes slopes size < 1e300) then () else
    copyFloats size (rowIn window window.values window.rows) (columnOf differentiator ofValues);
    copyFloats size (rowIn window window.slopes window.rows) slopes;
    window.rows := window.rows + 1);
  centreColumns window window.values window.valueMeans;
  centreColumns window window.slopes window.slopeMeans)

-- For each coordinate, the sum over rows of its product in two tables. `half` says where it goes.
let sumProducts = outlined (lam window : Window. lam first : Array Float. lam second : Array Float. lam half.
  let size = window.dynamics.size in
  let sums = rowIn window window.scratch half in
  fill size sums (lam. 0.0);
  times window.rows (lam row.
    match (rowIn window first row, rowIn window second row) with (a, b) in
    times size (lam i. addAt sums i (at a i * at b i)));
  sums)

-- A pseudo-observation is the line fitted to the slope of all that follows a located choice. Gives
-- whether there are any.
let fitPseudoObservations = outlined (lam window : Window.
  let geometry = window.dynamics.geometry in
  tabulate window valueColumn valueGradientColumn;
  let squares = sumProducts window window.values window.values 0 in
  let products = sumProducts window window.values window.slopes 1 in
  let ofSlopes = sumProducts window window.slopes window.slopes 2 in
  let found = loop geometry.size false (lam found. lam i.
    if !(at squares i * at ofSlopes i > 0.0) then found else
    -- A line that may be mere noise is shrunk to nothing.
    let explained = at products i * at products i / (at squares i * at ofSlopes i) in
    let trust = between 0.0 1.0 (1.0 - 2.0 * (1.0 - explained) / (int2float window.rows * explained)) in
    let slope = trust * at window.slopeMeans i in
    -- No observation lies many of its own sds from the posterior.
    let precision = between (slope * slope / 9.0) 1e300 (negf trust * at products i / at squares i) in
    put (precisionsOf geometry) i precision;
    put (shiftsOf geometry) i (slope + precision * at window.valueMeans i);
    found || precision > 0.0) in
  usePseudoObservations window.dynamics.differentiator geometry;
  found)

let fitScales = outlined (lam window : Window.
  let geometry = window.dynamics.geometry in
  match (geometry.size, scalesOf geometry) with (size, scales) in
  tabulate window positionColumn gradientColumn;
  let ofValues = sumProducts window window.values window.values 0 in
  let ofSlopes = sumProducts window window.slopes window.slopes 1 in
  fill size scales (lam i.
    let fitted = sqrt (sqrt (at ofValues i / at ofSlopes i)) in
    -- A slope that hardly varies, as in an exponential tail, would give a huge scale.
    let most = sqrt (at ofValues i / int2float window.rows) * 4.0 + 4.0 * at scales i in
    if fitted > 1e-150 then between 0.0 most fitted else at scales i);
  copyFloats size (centreOf geometry) window.valueMeans;
  geometry.rank := 0;
  times window.rows (lam row.
    match (rowIn window window.values row, rowIn window window.slopes row) with (values, slopes) in
    fill size values (lam i. at values i / at scales i);
    fill size slopes (lam i. at slopes i * at scales i)))

-- The table's sum of squares along a direction.
let spreadAlong = outlined (lam window : Window. lam table : Array Float. lam direction : Array Float.
  fill window.rows window.projections (lam row. dot (rowIn window table row) direction window.dynamics.size);
  dot window.projections window.projections window.rows)

let powerIterations = 6

-- About the direction in which a table spreads the most.
let findWidest = lam window : Window. lam table. lam direction.
  let size = window.dynamics.size in
  drawGaussians size window.dynamics.walker.stream direction;
  times powerIterations (lam.
    spreadAlong window table direction;
    fill size direction (lam. 0.0);
    times window.rows (lam row. addMultiple size direction (at window.projections row) (rowIn window table row));
    let inverse = 1.0 / sqrt (dot direction direction size) in
    fill size direction (lam i. inverse * at direction i))

-- Stretches the geometry along the widest direction of one table, if that is worth `least`.
let tryDirection = outlined (lam window : Window. lam table : Array Float. lam least.
  let geometry = window.dynamics.geometry in
  geometry.rank < mostRank && (
    let direction = directionOf geometry geometry.rank in
    findWidest window table direction;
    let stretch = sqrt (sqrt (spreadAlong window window.values direction / spreadAlong window window.slopes direction)) in
    let pays = stretch > 1e-8 && stretch < 1e8 && (stretch > least || stretch * least < 1.0) in
    (if !pays then () else
     put (stretchesOf geometry) geometry.rank stretch;
     geometry.rank := geometry.rank + 1;
     times window.rows (lam row.
       stretchAlong geometry.size direction (1.0 / stretch) (rowIn window window.values row);
       stretchAlong geometry.size direction stretch (rowIn window window.slopes row)));
    pays))

let fewestForDirections = 16

-- Wide directions show in the positions, and narrow ones in the gradients. Each costs every step a
-- few passes over the coordinates, so a cheap model gets only those that matter most.
let fitDirections = lam window : Window.
  match window.dynamics with {differentiator = differentiator, size = size} in
  let cost = int2float ((size + 100) * differentiator.gradients) / int2float (differentiator.statements + 1) in
  let least = 1.2 + between 0.0 0.5 (2.0 * cost) in
  recursive let add = lam unused : ().
    let isWide = tryDirection window window.values least in
    if tryDirection window window.slopes least || isWide then add () else ()
  in if size > 1 && window.rows >= fewestForDirections then add () else ()

-- Standardising later choices takes noise out of the slopes of earlier ones, so it is done twice.
let fitGeometry = lam window : Window.
  (if fitPseudoObservations window then times 3 (lam. fitPseudoObservations window; ()) else ());
  fitScales window;
  fitDirections window;
  relocate window.dynamics
