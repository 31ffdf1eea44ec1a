-- Weibull survival times, shortest first. The lifetime of a patient who left the study is drawn,
-- and the run dies unless it is long enough.
external patients : [{time : Float, died : Bool}]
mexpr
let shape = assume (LogNormal 0.0 0.5) in
let scale = assume (LogNormal 2.0 1.0) in
let follow = lam patient.
  let t = patient.time / scale in
  if patient.died then weight (log (shape / scale) + (shape - 1.0) * log t - pow t shape)
  else
    let lifetime = scale * pow (assume (Exponential 1.0)) (1.0 / shape) in
    if lifetime > patient.time then () else weight (negf inf) in
iter follow patients;
{shape = shape, scale = scale}
