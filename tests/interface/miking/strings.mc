include "common.mc"
include "map.mc"
include "set.mc"

let tally : [String] -> Map String Int =
  foldl (lam m. lam w. mapInsertWith addi w 1 m) (mapEmpty cmpString)

utest mapBindings (tally ["a", "bb", "a"]) with [("a", 2), ("bb", 1)]
utest strSplit ", " "x, y" with ["x", "y"] using eqSeq eqString

let capital = lam s. match s with [c] ++ rest then cons (char2upper c) rest else s

mexpr
utest capital "pan" with "Pan" in
utest divf 1. 3. with 0.333 using eqfApprox 1e-3 else lam l. lam r. float2string l in
utest setSize (setOfSeq subi [3, 1, 3]) with 2 in
utest (switch "ACGT" case "AC" ++ rest then rest case _ then "" end) with "GT" in
let name = if assume (Bernoulli 0.25) then "homo sapiens" else "pan" in
join [capital name, " ", int2string (length name)]
