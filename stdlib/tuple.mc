-- Pairs.
include "./bool.mc"

let fst : all a. all b. (a, b) -> a = lam pair. pair.0
let snd : all a. all b. (a, b) -> b = lam pair. pair.1
let tupleEq2 = lam eqA. lam eqB. lam p. lam q. eqA (fst p) (fst q) && eqB (snd p) (snd q)

let tupleCmp2 = lam cmpA. lam cmpB. lam p. lam q.
  let order = cmpA (fst p) (fst q) in
  if order == 0 then cmpB (snd p) (snd q) else order

utest map (tupleEq2 eqi eqc (1, 'a')) [(1, 'a'), (1, 'b'), (2, 'a')] with [true, false, false]
utest map (tupleCmp2 subi subi (1, 5)) [(1, 5), (1, 2), (2, 0)] with [0, 3, -1]
