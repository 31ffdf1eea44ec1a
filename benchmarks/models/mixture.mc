-- A mixture of three Gaussians, with each point's component drawn.
external points : [Float]

mexpr
let shares = assume (Dirichlet (make 3 1.0)) in
let means = create 3 (lam. assume (Gaussian 0.0 3.0)) in
iter (lam point.
  let component = assume (Categorical shares) in
  observe point (Gaussian (get means component) 1.0);
  resample) points;
means
