-- An autoregression seen through noise for 600 steps, with its three parameters unknown. The
-- readings are a hundred times smaller than the priors expect.
external readings : [Float]
mexpr
let memory = assume (Uniform -1.0 1.0) in
let shock = assume (Exponential 1.0) in
let noise = assume (Exponential 1.0) in
let level = ref (assume (Gaussian 0.0 1.0)) in
for_ readings (lam y.
  modref level (assume (Gaussian (memory * deref level) shock));
  observe y (Gaussian (deref level) noise));
{memory = memory, noise = noise, level = deref level}
