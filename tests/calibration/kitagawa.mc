-- Kitagawa's nonlinear growth model, with nothing unknown but the path. A plain filter is enough.
external readings : [Float]

recursive let track = lam time. lam x. lam readings.
  match readings with [y] ++ later then
    let drift = x / 2.0 + 25.0 * x / (1.0 + x * x) + 8.0 * cos (1.2 * time) in
    let x = assume (Gaussian drift (sqrt 10.0)) in
    observe y (Gaussian (x * x / 20.0) 1.0);
    resample;
    track (time + 1.0) x later
  else x
end

mexpr
track 1.0 (assume (Gaussian 0.0 2.0)) readings
