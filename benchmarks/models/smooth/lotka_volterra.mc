-- Prey and predators, by Runge-Kutta with ten steps a year. A negative rate gets weight zero, and the
-- solution overflows for some draws from the prior.
external y0 : (Float, Float)
external y : [(Float, Float)]
let positive = lam d. let x = assume d in (if x > 0.0 then () else weight (negf inf)); x
mexpr
let a = positive (Gaussian 1.0 0.5) in
let b = positive (Gaussian 0.05 0.05) in
let c = positive (Gaussian 1.0 0.5) in
let d = positive (Gaussian 0.05 0.05) in
let sigma = create 2 (lam. assume (LogNormal -1.0 1.0)) in
let z0 = create 2 (lam. assume (LogNormal (log 10.0) 1.0)) in
let slope = lam z : (Float, Float). ((a - b * z.1) * z.0, (d * z.0 - c) * z.1) in
let along = lam z : (Float, Float). lam h. lam k : (Float, Float). (z.0 + h * k.0, z.1 + h * k.1) in
let rk4 = lam z. lam.
  let h = 0.1 in
  let k1 = slope z in
  let k2 = slope (along z (h / 2.0) k1) in
  let k3 = slope (along z (h / 2.0) k2) in
  let k4 = slope (along z h k3) in
  along (along (along (along z (h / 6.0) k1) (h / 3.0) k2) (h / 3.0) k3) (h / 6.0) k4 in
let see = lam z : (Float, Float). lam pelts : (Float, Float).
  observe pelts.0 (LogNormal (log z.0) (get sigma 0));
  observe pelts.1 (LogNormal (log z.1) (get sigma 1)) in
let start = (get z0 0, get z0 1) in
see start y0;
foldl (lam z. lam pelts. let next = foldl rk4 z (range 0 10 1) in see next pelts; next) start y;
{theta = [a, b, c, d], z_init = z0, sigma = sigma}
