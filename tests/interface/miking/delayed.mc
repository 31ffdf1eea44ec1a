mexpr
let rate : DelayFloat = delay (Gamma 2.5 1.) in
let p = delay (Beta 2. 3.) in
let mu = delay (Gaussian 0. 2.) in
iter (lam k. observe k (Poisson (mulf 2. (delayed rate)))) [3, 6];
observe 4 (Binomial 10 (delayed p));
observe 1.5 (Gaussian (addf (mulf 3. (delayed mu)) 1.) 1.);
(delayed rate, delayed p, delayed mu)
