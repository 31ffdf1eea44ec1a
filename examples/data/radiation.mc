-- radiation.nwk with node ages. Simulated over 32 units of time with birth rate 0.15, death rate
-- 0.04, and 60% of the living species sampled.
type Clade
con Species : () -> Clade
con Split : {age : Float, daughters : [Clade]} -> Clade

let sampledFraction = 0.6

-- log (2^(n-1) / n!) for n = 50 species: from oriented, unlabelled trees to labelled ones.
let labellingCorrection = -114.51355510433572

let radiation =
  Split {age = 32.0, daughters = [Split {age = 23.5272, daughters = [Split {age = 10.7179,
  daughters = [Split {age = 6.9119, daughters = [Split {age = 2.8659, daughters = [Species (),
  Species ()]}, Species ()]}, Split {age = 3.7401, daughters = [Species (), Split {age = 0.5316,
  daughters = [Species (), Species ()]}]}]}, Split {age = 4.226, daughters = [Species (),
  Species ()]}]}, Split {age = 31.1572, daughters = [Split {age = 28.1188,
  daughters = [Split {age = 25.4307, daughters = [Split {age = 25.2622,
  daughters = [Split {age = 24.9837, daughters = [Split {age = 21.7323,
  daughters = [Split {age = 16.7457, daughters = [Species (), Split {age = 10.4639,
  daughters = [Split {age = 10.2542, daughters = [Species (), Split {age = 9.0739,
  daughters = [Species (), Split {age = 2.0261, daughters = [Species (), Species ()]}]}]},
  Split {age = 8.6795, daughters = [Split {age = 8.4002, daughters = [Split {age = 5.0562,
  daughters = [Species (), Split {age = 4.8388, daughters = [Split {age = 0.1963,
  daughters = [Species (), Species ()]}, Split {age = 2.0298, daughters = [Species (),
  Split {age = 1.5612, daughters = [Species (), Species ()]}]}]}]}, Split {age = 6.0558,
  daughters = [Split {age = 1.9118, daughters = [Species (), Species ()]}, Split {age = 5.1972,
  daughters = [Species (), Split {age = 0.1796, daughters = [Species (), Species ()]}]}]}]},
  Species ()]}]}]}, Split {age = 12.9517, daughters = [Split {age = 11.4046,
  daughters = [Split {age = 4.254, daughters = [Species (), Species ()]}, Split {age = 4.4758,
  daughters = [Split {age = 2.7521, daughters = [Species (), Species ()]}, Split {age = 1.4429,
  daughters = [Species (), Species ()]}]}]}, Species ()]}]}, Species ()]}, Split {age = 18.0063,
  daughters = [Split {age = 10.2079, daughters = [Species (), Species ()]}, Split {age = 3.9807,
  daughters = [Species (), Species ()]}]}]}, Split {age = 6.5361, daughters = [Species (),
  Split {age = 1.961, daughters = [Split {age = 1.4481, daughters = [Species (), Species ()]},
  Species ()]}]}]}, Split {age = 0.3731, daughters = [Species (), Species ()]}]},
  Split {age = 28.1072, daughters = [Split {age = 27.3966, daughters = [Species (),
  Split {age = 8.2593, daughters = [Species (), Species ()]}]}, Split {age = 16.4642,
  daughters = [Split {age = 8.3824, daughters = [Species (), Species ()]}, Split {age = 8.6496,
  daughters = [Species (), Species ()]}]}]}]}]}
