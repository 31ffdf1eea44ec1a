-- The common prefix of a run: until the first draw all particles are alike, so one runs for all.
include "./population.mc"

-- A larger state is not worth copying at every checkpoint; its steps are run again instead.
let cheapCopy = 4096

-- Advances the second of the two common states, and gives whether that drew nothing.
let stepPrefix = outlined (lam population : Population.
  let thread = own () in
  let team = population.team in
  let runner = population.runner in
  let ahead = runner.common + stateBytes population in
  let laneWord : () -> Int = lam. at (arrayAt "Int" (laneRandom ())) 0 in
  stopIfAsked team;
  collectOldIfDue team population.weights.count (lam low.
    copyReached moving low (low + halfBytes team) (oldCursor ()) runner.common runner.model.state 2);
  startStreams runner.model 0;
  let unused = (thread.random0, laneWord ()) in
  setBlockSizes 1 1;
  thread.running := 0;
  thread.prefixRandom := unused.0;
  advance runner ahead runner.inPlace ahead population.weights.logs 1;
  thread.prefixRandom := 0;
  thread.random0 == unused.0 && laneWord () == unused.1)

-- Leaves as the common state the last one before any draw, and gives its log-weight.
let runPrefix = lam population : Population. lam start : Start.
  let thread = own () in
  let runner = population.runner in
  let bytes = stateBytes population in
  let kept = runner.common in
  let ahead = kept + bytes in
  let logWeight = population.weights.logs in
  -- Gives the bytes that it took.
  let copy = lam target. lam source.
    let before = thread.oldTop in
    startGeneration runner;
    copyBytes target source bytes;
    cloneCells (oldCursor ()) target runner.model.state;
    thread.oldTop - before in
  -- `behind` counts the steps taken since `kept` was copied.
  recursive let go = lam keptWeight. lam behind. lam isCheap.
    let before = at logWeight 0 in
    if stepPrefix population then
      let weight = at logWeight 0 in
      if thread.running == 0 then copyBytes kept ahead bytes; weight
      else
        recordCheckpoint population thread.checkpoint (int2float population.weights.count)
          (weight - before);
        if isCheap then go weight 0 (copy kept ahead < cheapCopy) else go keptWeight (behind + 1) false
    else
      copyBytes ahead kept bytes;
      put logWeight 0 keptWeight;
      times behind (lam. stepPrefix population; ());
      copyBytes kept ahead bytes;
      at logWeight 0
  in
  copy kept start.state;
  if runner.model.hasEffects || population.weights.count == 1 then start.logWeight
  else
    put logWeight 0 start.logWeight;
    go start.logWeight 0 (copy ahead start.state < cheapCopy)
