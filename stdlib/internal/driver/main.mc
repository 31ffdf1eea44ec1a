-- The driver: compiled once, it runs any model. `corepl/runtime/engine.py` fills in its request.
include "../inference/batch.mc"
include "../inference/hamiltonian_jobs.mc"
include "../inference/pilot.mc"
include "../inference/services.mc"

let doJob = lam unused : Int.
  let team = ownTeam () in
  let request = team.request in
  let key = subkey request.seed request.run in
  let order = lam name. structAt name request.order in
  measureStack team;
  offerInference team;
  (if request.job == abi "job.filter" then filterJob team (order "FilterOrder") key
   else if request.job == abi "job.batch" then batchJob team (order "BatchOrder")
   else if request.job == abi "job.chain" then chainJob team (order "ChainOrder") key
   else if request.job == abi "job.nuts" then nutsJob team (order "NutsOrder") key
   else if request.job == abi "job.gradients" then gradientsJob team (order "GradientsOrder")
   else temperingJob team (order "TemperingOrder") key);
  0

-- Gives -1 after a fault, which the first context describes.
let run = lam request.
  let team = newTeam (structAt "Request" request) in
  let outcome = callAddress (addressOf doJob) (context ()) 0 0 0 0 0 in
  disband team;
  outcome

mexpr
addressOf run
