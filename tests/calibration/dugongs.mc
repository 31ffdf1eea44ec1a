-- A growth curve with the vague priors that users of BUGS write. Half of the prior's precisions
-- are too small for a Float.
external ages : [Float]
external lengths : [Float]
mexpr
let adult = assume (Gaussian 0.0 1000.0) in
let gain = assume (Gaussian 0.0 1000.0) in
let decay = assume (Uniform 0.0 1.0) in
let precision = assume (Gamma 0.001 1000.0) in
let noise = 1.0 / sqrt precision in
iter2 (lam age. lam y. observe y (Gaussian (adult - gain * pow decay age) noise)) ages lengths;
{decay = decay, noise = noise}
