-- Square matrices as 4 by 4 tiles, padded with zeros. A tile fits in four vector registers, so a
-- product reads each entry a quarter as often as one by rows and columns does.
include "./dense.mc"

type Four a = (a, a, a, a)
type Tile = Four (Four Float)

let _four = lam item. (item 0, item 1, item 2, item 3)

let _pick : all a. Four a -> Int -> a = lam four. lam i.
  match if i < 2 then (four.0, four.1) else (four.2, four.3) with (even, odd) in
  if andi i 1 == 0 then even else odd

let tileOf = lam entry. _four (lam i. _four (entry i))
let inTile = lam tile : Tile. lam i. lam j. _pick (_pick tile i) j

-- How many tiles span n rows.
let tilesAcross = lam n. srli (n + 3) 2

let tiled = lam n. lam a : [Float].
  tabulate (tilesAcross n) (tilesAcross n) (lam down. lam across. tileOf (lam i. lam j.
    match (4 * down + i, 4 * across + j) with (row, column) in
    if row < n && column < n then itemAt a (row * n + column) else 0.0))

let untiled = lam n. lam tiles : [Tile].
  let side = tilesAcross n in
  -- Picking one of four twice takes fewer branches than picking one of sixteen.
  let fours = tabulate n side (lam row. lam across.
    _pick (itemAt tiles (srli row 2 * side + across)) (andi row 3)) in
  tabulate n n (lam row. lam column.
    _pick (itemAt fours (row * side + srli column 2)) (andi column 3))

let _product = lam side. lam a : [Tile]. lam b : [Tile].
  tabulate side side (lam down. lam across.
    loop side (tileOf (lam. lam. 0.0)) (lam sum. lam k.
      match (itemAt a (down * side + k), itemAt b (k * side + across)) with (left, right) in
      tileOf (lam i. lam j.
        let term = lam l. inTile left i l * inTile right l j in
        inTile sum i j + (term 0 + term 1 + term 2 + term 3))))

-- The product of matrices that are `side` tiles wide. One tile, as for DNA, needs no loops.
let tiledProduct = lam side.
  if isConstant side && side == 1 then outlined (lam a. lam b. _product 1 a b)
  else outlined (lam side. lam a. lam b. _product side a b) side

-- Divides each row by its sum, unless it is all zeros. That is meant to undo rounding alone, so it
-- leaves derivatives as they are.
let withUnitRows = lam side. lam a : [Tile].
  let shares = create side (lam down.
    let sums = loop side (_four (lam. 0.0)) (lam sums. lam across.
      _four (lam i. _pick sums i + sumOver 4 (inTile (itemAt a (down * side + across)) i))) in
    _four (lam i. 1.0 / atLeast smallestNormal (heldConstant (_pick sums i)))) in
  tabulate side side (lam down. lam across.
    tileOf (lam i. lam j.
      inTile (itemAt a (down * side + across)) i j * _pick (itemAt shares down) i))
