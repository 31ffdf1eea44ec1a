-- Square matrices as 4 by 4 tiles, padded with zeros. A tile fits in four vector registers, so a
-- product reads each entry a quarter as often as one by rows and columns does.
include "./dense.mc"

type Four a = (a, a, a, a)
type Tile = Four (Four Float)

let _four = lam item. (item 0, item 1, item 2, item 3)

let _pick : all a. Four a -> Int -> a = lam four. lam i.
  if i == 0 then four.0 else if i == 1 then four.1 else if i == 2 then four.2 else four.3

let tileOf = lam entry. _four (lam i. _four (entry i))
let inTile = lam tile : Tile. lam i. lam j. _pick (_pick tile i) j

-- How many tiles span n rows.
let tilesAcross = lam n. srli (n + 3) 2

let tiled = lam n. lam a : [Float].
  tabulate (tilesAcross n) (tilesAcross n) (lam down. lam across. tileOf (lam i. lam j.
    match (4 * down + i, 4 * across + j) with (row, column) in
    if row < n && column < n then itemAt a (row * n + column) else 0.0))

let untiled = lam n. lam tiles : [Tile].
  tabulate n n (lam row. lam column.
    inTile (itemAt tiles (srli row 2 * tilesAcross n + srli column 2)) (andi row 3) (andi column 3))

let tiledProduct = outlined (lam side. lam a : [Tile]. lam b : [Tile].
  tabulate side side (lam down. lam across.
    loop side (tileOf (lam. lam. 0.0)) (lam sum. lam k.
      match (itemAt a (down * side + k), itemAt b (k * side + across)) with (left, right) in
      tileOf (lam i. lam j.
        let term = lam l. inTile left i l * inTile right l j in
        inTile sum i j + (term 0 + term 1 + term 2 + term 3)))))

-- Divides each row by its sum.
let withUnitRows = lam side. lam a : [Tile].
  let shares = create side (lam down.
    let sums = loop side (_four (lam. 0.0)) (lam sums. lam across.
      _four (lam i. _pick sums i + sumOver 4 (inTile (itemAt a (down * side + across)) i))) in
    _four (lam i. 1.0 / _pick sums i)) in
  tabulate side side (lam down. lam across.
    tileOf (lam i. lam j.
      inTile (itemAt a (down * side + across)) i j * _pick (itemAt shares down) i))
