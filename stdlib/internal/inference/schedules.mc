-- The layout of what is tuned: fitted Gaussians, kernels, and the stages of a schedule.
-- None holds a pointer, so a schedule can be saved, and followed on another machine.
include "../driver/team.mc"

let widestFit = 64

-- It is followed by its mean, and by the rows of a lower triangle: the covariance's Cholesky factor
-- in a fitted Gaussian, and sums of products in the moments that are being gathered for one.
type Fit = Struct {
  size : Int, seen : Float,
  leastKind : Int  -- `alignedKind`, or `realKind` if all the traces make the same choices
}

let fitBytes = sizeOf "Fit" + 8 * (widestFit + widestFit * (widestFit + 1) / 2)
let meanOf : Fit -> Array Float = lam fit. arrayAt "Float" (address fit + sizeOf "Fit")
let rowOf = lam fit. lam i. itemsFrom (meanOf fit) (widestFit + i * (i + 1) / 2)

let newFit : Team -> Fit = lam team. structAt "Fit" (reserve team fitBytes)
let clearFit = lam fit : Fit. zeroBytes (address fit) fitBytes

-- What has been learnt about one kind of step.
type Tuner = Struct {
  logScale : Float,
  rate : Float,    -- how often it has changed the state
  seen : Int,      -- tries that went into these
  largest : Int    -- of the labels seen
}
-- A try that finds nothing to edit makes no proposal.
type Tally = Struct {tries : Int, proposals : Int, changes : Int}

-- A mixture of moves. A `Fit` follows it, then the share of steps of each move,
-- then a tuner for each move and two for each slot of addresses.
type Kernel = Struct {
  slots : Int, scale : Float,
  variesScale : Bool,  -- whether some walks are far shorter or longer, for targets of many scales
  choices : Float, discrete : Float  -- how many a trace has on average
}

let mostMoves = 16
let fitOf : Kernel -> Fit = lam kernel. structAt "Fit" (address kernel + sizeOf "Kernel")
let sharesOf : Kernel -> Array Float = lam kernel. arrayAt "Float" (address (fitOf kernel) + fitBytes)
let tunerAt : Kernel -> Int -> Tuner = lam kernel.
  at (arrayAt "Tuner" (address (itemsFrom (sharesOf kernel) mostMoves)))
let tunersFor = lam slots. mostMoves + 2 * slots
let kernelBytes = lam slots. sizeOf "Kernel" + fitBytes + 8 * mostMoves + tunersFor slots * sizeOf "Tuner"

let blankKernel = lam team. lam slots.
  let kernel : Kernel = structAt "Kernel" (reserve team (kernelBytes slots)) in
  kernel.slots := slots;
  kernel

-- What a walker samples: the prior times the weight to some power. Runs that died count too, with
-- weight 1, if their reach was at least `depth`.
type Level = Struct {
  power : Float, depth : Int,
  flattening : Float  -- the share of the leading choices' log prior that is left out
}

-- One entry of a schedule. Its kernel follows it, and then any geometry for Hamiltonian moves. The
-- last only samples the posterior.
type Stage = Struct {next : Inline Level, steps : Int, isLast : Bool, coordinates : Int, bytes : Int}

let stageAt : Int -> Stage = structAt "Stage"
let kernelOf : Stage -> Kernel = lam stage. structAt "Kernel" (address stage + sizeOf "Stage")
let bytesToGeometry = lam kernel : Kernel. roundUp (sizeOf "Stage" + kernelBytes kernel.slots) 64

let stageAfter = lam stage : Stage. stageAt (address stage + stage.bytes)

-- A stage with a copy of a kernel. Those made in turn lie one after another.
let newStage = lam team. lam kernel : Kernel. lam geometryBytes.
  let bytes = bytesToGeometry kernel + roundUp geometryBytes 64 in
  let stage = stageAt (reserveLarge team bytes) in
  stage.bytes := bytes;
  copyBytes (address (kernelOf stage)) (address kernel) (kernelBytes kernel.slots);
  stage
