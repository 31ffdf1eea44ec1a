-- What a model is made of once it is split at its checkpoints.
include "./raw.mc"

type Particle result
con Done : all result. result -> Particle result
con Paused : all result. (() -> Particle result) -> Particle result

let finish = lam result. Done result
-- The state of a particle at a checkpoint. The new lambda keeps states apart from a recursion's
-- frames, which are on the heap.
let pause = lam rest. Paused (opaque (lam. rest ()))

-- What `setup` gives the driver.
let launch = lam state.
  (particleCode state (lam state. match state with Paused rest then rest () else state), state)
