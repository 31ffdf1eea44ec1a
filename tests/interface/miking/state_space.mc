include "common.mc"
include "string.mc"

let ys = [0.4, 1.1, 0.9, 2.3, 2.0]

let model = lam ys: [Float]. lam.
  recursive let simulate = lam ys. lam x.
    match ys with [y] ++ ys then
      let x = assume (Gaussian (addf x 0.5) 1.) in
      observe y (Gaussian x 0.5);
      resample;
      simulate ys x
    else x
  in
  simulate ys 0.

let printSamples : all a. (a -> String) -> Dist a -> () = lam toString. lam dist.
  match distEmpiricalSamples dist with (samples, weights) in
  iter2 (lam s. lam w. printLn (join [toString s, " ", float2string w])) samples weights

mexpr
let dist = infer (BPF {particles = 4000, cps = "partial", resample = "manual"}) (model ys) in
printLn (float2string (distEmpiricalNormConst dist));
printSamples float2string dist
