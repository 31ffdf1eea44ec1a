-- Weekly case counts with gaps: the logarithm of their rate is a random walk.
--   corepl run cases.mc --data ../data/weekly_cases.csv --plot cases.png
external weeks : [{week : Int, cases : Option Int}]

mexpr
let path = mapAccumL (lam previous. lam week.
  let logRate = assume (Gaussian previous 0.35) in
  (match week.cases with Some count then observe count (Poisson (exp logRate)) else ());
  resample;
  (logRate, exp logRate)) (assume (Gaussian 1.5 1.0)) weeks in
{rate = path.1}
