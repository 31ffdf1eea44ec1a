-- What a program reads and writes of a run that it has started with `infer`.

-- Offsets in a run's handle.
let runTeam = 0
let runTables = 8       -- where the team's memory was free before this run
let runCaller = 16      -- the context that started it
let runModel = 24
let runState = 32
let runSites = 40
let runKey = 48
let runChain = 56
let runLogZ = 64
let runStates = 72
let runStateBytes = 80
let runLogWeights = 88
let runPriorWeight = 96
let runBytes = 104

-- What a chain redraws in a step.
let redrawsOne = 0
let redrawsRest = 1
let redrawsAll = 2

-- What `useRun` can do.
let jobFilter = 0
let jobStart = 1
let jobStep = 2
