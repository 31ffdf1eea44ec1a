-- Each line of output is a name and some numbers, which `test_infer.py` checks.
include "common.mc"
mexpr
let say = lam name. lam numbers. printLn (strJoin " " (cons name (map float2string numbers))) in
let count = lam d. int2float (length (distEmpiricalSamples d).0) in
let report = lam name. lam d.
  say name [expectation d, distEmpiricalNormConst d, distEmpiricalAcceptRate d, count d] in
let truth = lam b. if b then 1.0 else 0.0 in

let flips = lam p. iter (lam flip. observe flip (Bernoulli p); resample) in
let coin = lam data. lam. let p = assume (Beta 2.0 2.0) in flips p data; p in
let model = coin [true, true, false, true] in
report "default" (infer (Default ()) model);
report "filter" (infer (BPF {particles = 40000, resampleFrac = 1.0}) model);
report "alive" (infer (APF {particles = 40000, subsample = true, subsampleSize = 9000}) model);
report "pimh" (infer (PIMH {particles = 2, iterations = 20000}) model);

-- A posterior as the next prior, in a loop.
let start = Empirical (create 40000 (lam. (0.0, assume (Beta 2.0 2.0)))) in
report "sequential" (foldl (lam prior. lam flip.
  infer (Importance {particles = 40000}) (lam. let p = assume prior in flips p [flip]; p))
  start [true, true, false, true]);

let halved = lam. let x = assume (Uniform 0.0 1.0) in weight (if x < 0.5 then negf inf else 0.0); x in
report "early" (infer (Importance {particles = 40000}) halved);
report "patient" (infer (Importance {particles = 40000, earlyStop = false}) halved);

let impossible = infer (APF {particles = 10}) (lam. let x = halved () in weight (negf inf); x) in
say "dead" [distEmpiricalNormConst impossible, truth (distEmpiricalDegenerate impossible), count impossible];
let plain = Gaussian 0.0 1.0 in
say "plain" [distEmpiricalNormConst plain, truth (distEmpiricalDegenerate plain), count plain];
say "weights" (map exp (distEmpiricalSamples (Empirical [(log 2.0, 'a'), (log 6.0, 'b')])).1);

-- Each particle has its own copy of a captured ref, and results may be large.
let counter = ref 1 in
let lists = infer (BPF {particles = 500}) (lam.
  modref counter (deref counter + 1);
  resample;
  make (deref counter + assume (UniformDiscrete 20 20)) (deref counter)) in
say "captured" (map int2float [deref counter, foldl (foldl addi) 0 (distEmpiricalSamples lists).0]);

-- Each agent prefers what it expects of the one below; the models are chosen at run time.
recursive let agent = lam depth.
  if depth == 0 then 0.6 else
  let models = [lam. 0.0, lam.
    let choice = assume (Bernoulli 0.6) in
    observe choice (Bernoulli (agent (depth - 1)));
    truth choice] in
  expectation (infer (Importance {particles = 1500}) (get models (mini depth 1)))
in
say "nested" [agent 2];

-- Half the temperature, every tenth sample, and the weights that `continue` sees.
let error = ref 0.0 in
let tempered = infer (LightweightMCMC {
  keepSample = lam i. i % 10 == 0,
  temperature = lam. 0.5,
  continue = (lam. 1, lam made. lam weights. lam p.
    modref error (deref error + absf (weights.weight - log (p * p * p * (1.0 - p)))
      + absf (weights.priorWeight - log (6.0 * p * (1.0 - p))));
    (made + 1, made < 200000))}) model in
report "tempered" tempered;
say "seen" [deref error];

-- What a chain's model makes before its first draw outlives the collection of its samples.
let tables = infer (LightweightMCMC {keepSample = lam i. i % 100 == 99}) (lam.
  let calls = ref [0] in
  let table = create 300 (lam i. modref calls [i]; i) in
  let x = assume (Gaussian 0.0 1.0) in
  modref calls (snoc (deref calls) 1);
  observe 0.0 (Laplace x 1.0);
  [table, make 500 (foldl addi 0 (deref calls))]) in
say "tables" [int2float (foldl (foldl (foldl addi)) 0 (distEmpiricalSamples tables).0)]
