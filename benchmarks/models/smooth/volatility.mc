-- Returns whose log variance is an autoregression with unknown mean, memory and shocks.
external changes : [Float]
mexpr
let mean = assume (Gaussian 0.0 5.0) in
let memory = assume (Uniform 0.0 1.0) in
let shock = assume (Exponential 1.0) in
let start = assume (Gaussian mean 1.0) in
let path = mapAccumL (lam previous. lam change.
  let level = assume (Gaussian (mean + memory * (previous - mean)) shock) in
  observe change (Gaussian 0.0 (exp (level / 2.0)));
  (level, level)) start changes in
{mean = mean, memory = memory, shock = shock, start = start, levels = path.1}
