-- The tables of results and traces that an order passes between Python and the driver.
include "./orders.mc"

-- Where an order wants the results, and the trace, of its sample of this number.
let samplesAt = lam team : Team. lam sampling : Sampling. lam index.
  sampling.samples + index * sampling.kept * 8 * team.request.stateWords
let traceInTable = lam sampling : Sampling. lam table. lam index.
  traceAt (table + index * bytesForChoices sampling.traceRoom)
let orderedTrace = lam sampling : Sampling. traceInTable sampling sampling.traces

-- Gives a sample the results of the one before.
let repeatResults = lam team. lam sampling. lam index.
  match (samplesAt team sampling (index - 1), samplesAt team sampling index) with (before, samples) in
  copyBytes samples before (samples - before)

-- One that is too long keeps its length, and only its first choices.
let exportTrace = lam sampling : Sampling. lam index. lam trace : Trace.
  copyFirstChoices (orderedTrace sampling index) trace (lesser trace.length sampling.traceRoom)
