-- A trace: the state that samplers move. It is the flat list of the scalar choices of one run,
-- and holds no pointers, so it can be copied, resampled and sent.
--
-- A run takes its choices from the trace, draws those that are missing, and leaves the trace as
-- what it did. A choice is known by its site in the program, its stretch, and its count among that
-- site's choices in the stretch. Stretches begin at points that every run passes, so that a change
-- in the number of choices in one does not shift those that follow.
include "../raw.mc"

type Choice = Struct {
  site : Int, stretch : Int, kind : Int,
  address : Int,      -- a hash of what it is known by, under which its moves are tuned
  word : Int,         -- the value: an Int, or the bits of a Float
  logDensity : Float,
  weightBefore : Float,  -- the run's log-weight when it came to this choice
  drawnUnder : Int    -- a run draws it afresh if this is the trace's key
}

-- Its choices follow it.
type Trace = Struct {
  length : Int,
  key : Int,           -- of the run's random stream; the same trace and key give the same run
  logPrior : Float,    -- of the choices
  leadingPrior : Float,  -- the part of that from aligned reals among the first few: the parameters
  logWeight : Float,
  digest : Int,        -- a hash of the values
  reach : Int,         -- how many steps that all runs take were passed alive
  shownPrior : Float   -- of the draws on their own scale, if `infer` shows that
}

-- An item is part of the drifting choice before it. An aligned choice is a real that every run makes.
let itemKind = abi "kind.item"
let driftingKind = abi "kind.drifting"
let labelKind = abi "kind.label"
let countKind = abi "kind.count"
let realKind = abi "kind.real"
let alignedKind = abi "kind.aligned"

let leadingChoices = 16

let traceAt : Int -> Trace = structAt "Trace"
let choicesOf : Trace -> Array Choice = lam trace. arrayAt "Choice" (address trace + sizeOf "Trace")
let choiceAt = lam trace. at (choicesOf trace)
let bytesForChoices = lam count. sizeOf "Trace" + count * sizeOf "Choice"
let copyFirstChoices = lam target : Trace. lam source : Trace. lam count.
  copyBytes (address target) (address source) (bytesForChoices count)
let copyTrace = lam target. lam source : Trace. copyFirstChoices target source source.length

let addToDigest = lam trace : Trace. lam word. trace.digest := 1000003 * trace.digest + word

let valueOf = lam choice : Choice. bitsFloat choice.word
let setValue = lam choice : Choice. lam value. choice.word := floatBits value
let isDiscrete = lam choice : Choice. choice.kind == labelKind || choice.kind == countKind
let hasDrifting = lam trace : Trace.
  loop trace.length false (lam found. lam i. found || (choiceAt trace i).kind == driftingKind)
let isSameChoice = lam a : Choice. lam b : Choice.
  a.site == b.site && a.stretch == b.stretch && a.address == b.address

-- How a run finds the offered value of a choice: by what it is known by, by its count among all of
-- its site's, or by its index in the trace.
let byStretch = 0
let bySite = 1
let byPosition = 2

type Site = Struct {unused : Int, lastStretch : Int, lastAddress : Int}

-- The state of a run under way. The context's `tracer` is the address of one, or 0.
type Tracer = Struct {
  trace : Trace, room : Int, offered : Int, matching : Int,
  driftAt : Int,        -- the index of the choice that is to take its own kernel's step, or -1
  skipsWeights : Bool,  -- whether loops that only weigh may be left out
  made : Int, stretch : Int,
  logRatio : Float,     -- of the reused choices' densities, now to before
  -- While a run makes the offered choices in order, it updates them in place. From the first
  -- difference on, the rest are set aside, each linked to the next of its site.
  inStepUntil : Int, hasDiverged : Bool,
  aside : Array Choice, links : Array Int, sites : Array Site, siteCount : Int,
  matched : Int         -- where the latest choice was found among those, or -1
}

let ownTracer : () -> Tracer = lam. structAt "Tracer" (own ()).tracer

-- Ends a run whose trace has no prior mass. The model must not go on with an impossible value.
let refuseTrace = lam tracer : Tracer.
  tracer.trace.logPrior := minusInfinity;
  (own ()).weight := minusInfinity;
  raise (abi "fault.none") 0 0 0 0

let diverge = outlined (lam tracer : Tracer.
  if tracer.hasDiverged then () else
  let choices = choicesOf tracer.trace in
  let rest = greater 0 (tracer.offered - tracer.made) in
  tracer.hasDiverged := true;
  tracer.inStepUntil := 0;
  times tracer.siteCount (lam i.
    let site = at tracer.sites i in site.unused := -1; site.lastStretch := -1);
  times tracer.made (lam i.
    let choice = at choices i in
    let site = at tracer.sites choice.site in
    site.lastStretch := choice.stretch; site.lastAddress := choice.address);
  copyBytes (address tracer.aside) (address (at choices tracer.made)) (rest * sizeOf "Choice");
  times rest (lam back.
    let i = rest - 1 - back in
    let choice = at tracer.aside i in
    if choice.kind == itemKind then () else
    let site = at tracer.sites choice.site in
    put tracer.links i site.unused;
    site.unused := i))

let appendChoice = lam tracer : Tracer. lam site. lam kind.
  (if tracer.made >= tracer.room then outOfMemory () else ());
  let choice = choiceAt tracer.trace tracer.made in
  tracer.made := tracer.made + 1;
  choice.site := site; choice.stretch := tracer.stretch; choice.kind := kind;
  choice

-- Appends a choice of a run that has diverged, and gives it its address.
let appendAddressed = lam tracer : Tracer. lam number. lam kind.
  let site = at tracer.sites number in
  site.lastAddress :=
    (if site.lastStretch == tracer.stretch then site.lastAddress + 1
     else 1031 * number + 7919 * tracer.stretch);
  site.lastStretch := tracer.stretch;
  let choice = appendChoice tracer number kind in
  choice.address := site.lastAddress;
  choice

let choiceByPosition = lam tracer : Tracer. lam site. lam kind.
  diverge tracer;
  (if tracer.made >= tracer.offered || (choiceAt tracer.trace tracer.made).kind != kind
   then refuseTrace tracer else ());
  appendAddressed tracer site kind

let choiceBySearch = lam tracer : Tracer. lam number. lam kind.
  diverge tracer;
  let site = at tracer.sites number in
  let stretch = tracer.stretch in
  let heedsStretch = tracer.matching == byStretch in
  recursive let catchUp = lam i.
    if i >= 0 && heedsStretch && (at tracer.aside i).stretch < stretch
    then catchUp (at tracer.links i) else i
  in
  let found = catchUp site.unused in
  let isFound = found >= 0 && (!heedsStretch || (at tracer.aside found).stretch == stretch) in
  site.unused := (if isFound then at tracer.links found else found);
  tracer.matched := (if isFound && (at tracer.aside found).kind == kind then found else -1);
  let choice = appendAddressed tracer number kind in
  (if tracer.matched < 0 then choice.drawnUnder := tracer.trace.key else
   let earlier = at tracer.aside found in
   choice.word := earlier.word;
   choice.logDensity := earlier.logDensity;
   choice.drawnUnder := earlier.drawnUnder);
  choice

let choiceOutOfStep : Tracer -> Int -> Int -> Choice = outlined (lam tracer : Tracer. lam site. lam kind.
  if tracer.matching == byPosition then choiceByPosition tracer site kind
  else choiceBySearch tracer site kind)

-- The run's next choice, which holds the offered value unless `isFresh`. A run that has died stops
-- here, so its trace ends where it did.
let nextChoice = lam tracer : Tracer. lam site. lam kind.
  stopIfDead ();
  let index = tracer.made in
  let choice = choiceAt tracer.trace index in
  if index < tracer.inStepUntil && choice.site == site && choice.stretch == tracer.stretch &&
    choice.kind == kind
  then tracer.made := index + 1; choice
  else choiceOutOfStep tracer site kind

let isFresh = lam tracer : Tracer. lam choice : Choice. choice.drawnUnder == tracer.trace.key

-- A sampler tries values that the prior all but rules out. A fault there only rejects them.
let farFetchedFall = 15.0

let settleChoice = lam tracer : Tracer. lam choice : Choice. lam wasFresh. lam word. lam logDensity.
  choice.weightBefore := (own ()).weight;
  (if logDensity > minusInfinity then () else refuseTrace tracer);
  (if wasFresh then () else
   tracer.logRatio := tracer.logRatio + (logDensity - choice.logDensity);
   if tracer.logRatio < negf farFetchedFall then (own ()).isFarFetched := true else ());
  tracer.trace.logPrior := tracer.trace.logPrior + logDensity;
  (if tracer.made <= leadingChoices && choice.kind == alignedKind
   then tracer.trace.leadingPrior := tracer.trace.leadingPrior + logDensity else ());
  addToDigest tracer.trace word;
  choice.word := word;
  choice.logDensity := logDensity
