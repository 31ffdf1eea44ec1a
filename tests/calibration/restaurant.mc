-- A Dirichlet process mixture, as a Chinese restaurant, on 14 sorted readings.
external readings : [Float]
external reach : Float      -- no mean is further from zero

type Table = {mean : Float, guests : Float}

let concentration = 1.0

let seat : [Table] -> Float -> [Table] = lam tables. lam y.
  let choice = assume (Categorical (snoc (map (lam t. t.guests) tables) concentration)) in
  let tables =
    if choice < length tables then tables
    else snoc tables {mean = assume (Uniform (negf reach) reach), guests = 0.0} in
  let table = get tables choice in
  observe y (Gaussian table.mean 0.5);
  resample;
  set tables choice {table with guests = table.guests + 1.0}

mexpr
length (foldl seat [] readings)
