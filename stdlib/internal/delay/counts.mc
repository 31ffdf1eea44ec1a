-- Two ways to store the numbers of a delayed Dirichlet variable. `view` gives functions that read
-- and write them.
include "../machine.mc"

-- Stores a few numbers in a ref, which can be kept in registers.
let inRef = {
  make = lam counts : [Float]. ref counts,
  view = lam cell : Ref [Float]. lam size.
    let at = lam index. itemAt (deref cell) index in
    let set = lam index. lam count.
      modref cell (create (size + 1) (lam i. if i == index then count else at i)) in
    {size = size, at = at, set = set}
}

let inBuffer = {
  make = lam counts : [Float]. thaw counts,
  view = lam buffer : Buffer Float. lam size : Int.
    {size = size, at = bufferGet buffer, set = bufferSet buffer}
}
