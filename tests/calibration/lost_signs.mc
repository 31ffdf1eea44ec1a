-- A detector sees only the squares of six amplitudes. Their prior favours plus, so the 64 modes
-- have unequal masses.
external intensities : [[Float]]
mexpr
let noise = assume (Exponential 1.0) in
let amplitudes = map (lam. assume (Gaussian 0.7 2.0)) intensities in
iter2 (lam a. iter (lam y. observe y (Gaussian (a * a) noise))) amplitudes intensities;
{total = foldl addf 0.0 amplitudes, first = head amplitudes, noise = noise}
