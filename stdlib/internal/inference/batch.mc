-- Evaluates a batch of traces on all threads, for importance sampling and for `pmcmc-pimh`.
include "./evaluate.mc"

type BatchThread = Struct {evaluator : Evaluator, trace : Trace}
type Batch = Struct {order : BatchOrder, threads : Array BatchThread, exports : Array Cursor}

let evaluateRow = lam batch : Batch. lam row.
  let thread = (own ()).thread in
  let sampling = batch.order.sampling in
  match at batch.threads thread with {evaluator = evaluator, trace = trace} in
  let team = evaluator.target.team in
  copyTrace trace (orderedTrace sampling row);
  let offered = if batch.order.areEdits then 0 else trace.length in
  evaluator.tracer.matching := (if offered > 0 then byPosition else byStretch);
  evaluator.leastPrior := at batch.order.leastPriors row;
  evaluate evaluator trace;
  (if trace.length < offered then trace.logWeight := minusInfinity else ());
  (if sampling.samples != 0 && trace.logWeight > minusInfinity
   then exportResults evaluator (samplesAt team sampling row) sampling.kept (at batch.exports thread)
   else ());
  dropResults evaluator;
  exportTrace sampling row trace;
  if hasFilter evaluator.target then noteProgress team else ()

let batchJob = lam team : Team. lam order : BatchOrder.
  let target = targetFor team order.sampling in
  let batch : Batch = newStruct team "Batch" in
  batch.order := order;
  batch.exports := exportCursors team;
  batch.threads := newArray team "BatchThread" team.size;
  times team.size (lam thread.
    let part = at batch.threads thread in
    part.evaluator := newEvaluator target;
    part.trace := newTrace part.evaluator);
  share team "Batch" evaluateRow batch order.count 0;
  times team.size (lam thread. reportWork order.sampling (at batch.threads thread).evaluator)
