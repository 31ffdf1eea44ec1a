include "./gaussian.mc"

-- The dot product over the length of `xs`.
let leadingDot = lam xs. lam ys. sumOver (length xs) (lam i. itemAt xs i * itemAt ys i)

-- The y with `rows` y = b, where row i of that triangle has i + 1 entries.
let solveLower = lam rows. lam b.
  loop (length rows) [] (lam y. lam i.
    let row = itemAt rows i in snoc y ((itemAt b i - leadingDot y row) / itemAt row i))

let cholesky = lam covariance.
  loop (length covariance) [] (lam rows. lam i.
    let y = solveLower rows (itemAt covariance i) in
    let pivot = itemAt (itemAt covariance i) i - leadingDot y y in
    requireOf [(1, pivot)] (isPositive pivot)
      "MultivariateGaussian: the covariance must be positive definite";
    snoc rows (snoc y (sqrt pivot)))

let multivariateGaussianFamily = {
  check = lam mean : [Float]. lam covariance : [[Float]].
    let n = length mean in
    require (foldl (lam fits. lam row. fits && length row == n) (length covariance == n) covariance)
      "MultivariateGaussian: the covariance needs a row and a column for each entry of the mean";
    let entry = lam i. lam j. itemAt (itemAt covariance i) j in
    loop n () (lam. lam i. loop i () (lam. lam j.
      let gap = absf (entry i j - entry j i) in
      requireOf [(1, gap)] (gap <= 1e-8 * (absf (entry i i) + absf (entry j j)))
        "MultivariateGaussian: the covariance must be symmetric")),
  sample = lam mean. lam covariance.
    let rows = cholesky covariance in
    let noise = map (lam. standardGaussian ()) mean in
    mapi (lam i. lam centre.
      finiteDraw "MultivariateGaussian: the mean must be finite"
        (centre + leadingDot (itemAt rows i) noise)) mean,
  logDensity = lam mean : [Float]. lam covariance. lam x.
    if length x != length mean then impossible else
    let rows = cholesky covariance in
    let z = solveLower rows (mapi (lam i. lam centre. itemAt x i - centre) mean) in
    -- An infinite residual meets the zeros of the triangle.
    let isFar = foldl (lam far. lam v. or far (absf v == inf)) false z in
    if isFar then impossible else
    -0.5 * leadingDot z z -
    sumOver (length rows) (lam i. log (itemAt (itemAt rows i) i) + logSqrtTwoPi),
  mean = lam mean : [Float]. lam covariance : [[Float]]. mean,
  fromChoices = lam choose. lam mean. lam covariance.
    -- Each entry given those before it.
    let rows = cholesky covariance in
    (loop (length mean) ([], []) (lam drawn. lam i.
      match drawn with (values, noise) in
      let centre = itemAt mean i + leadingDot noise (itemAt rows i) in
      let spread = itemAt (itemAt rows i) i in
      let x = gaussianFamily.fromChoices choose centre spread in
      (snoc values x, snoc noise ((x - centre) / spread)))).0
}

let family = multivariateGaussianFamily
