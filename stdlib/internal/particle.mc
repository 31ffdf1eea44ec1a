-- What a model is made of once it is split at its checkpoints.
include "./raw.mc"

type Particle result
con Done : all result. result -> Particle result
con Paused : all result. (() -> Particle result) -> Particle result

let finish = lam result. Done result
let pause = lam rest. Paused (opaque rest)

-- What `setup` gives the driver.
let launch = lam state.
  (particleCode state (lam state. match state with Paused rest then rest () else state), state)

-- Items collected across checkpoints, last first, so that resampled particles share them.
type Trail item
con TrailEnd : all item. () -> Trail item
con TrailStep : all item. (item, Trail item) -> Trail item

let createAcrossCheckpoints = lam count. lam item.
  (if count < 0 then error "a sequence cannot have a negative length" else ());
  let rest = ref (loop count (TrailEnd ()) (lam trail. lam i. TrailStep (item i, trail))) in
  let reversed = create count (lam.
    match deref rest with TrailStep (last, earlier) in
    modref rest earlier;
    last) in
  create count (lam i. itemAt reversed (count - 1 - i))
