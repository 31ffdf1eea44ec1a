-- Refs that may be promoted, beside some that may not. `n` is 5, but the compiler does not know.
include "common.mc"
external n : Int

recursive let addBoth = lam a. lam b. lam count.
  if count == 0 then () else modref a (deref a + 1); modref b (2 * deref b); addBoth a b (count - 1)
let swapping = lam a. lam b. lam count.
  if count == 0 then () else modref a (deref a + count); swapping b a (count - 1)
let even = lam total. lam count. if count == 0 then deref total else odd total (count - 1)
let odd = lam total. lam count. modref total (deref total + 1); even total (count - 1)
let fresh = lam old. lam count.
  if count == 0 then deref old else
  let new = ref (deref old + 1) in modref old 0; fresh new (count - 1)
let depth = lam calls. lam count.
  modref calls (deref calls + 1);
  if count == 0 then 0 else depth calls (count - 1) + depth calls (count - 1) + deref calls
end

mexpr
let aliased = let r = ref 1 in addBoth r r n; deref r in
let apart = let a = ref 1 in let b = ref 1 in addBoth a b n; (deref a, deref b) in
let swapped = let a = ref 0 in let b = ref 0 in swapping a b n; (deref a, deref b) in
let joined = let a = ref 1 in let b = ref 2 in modref (if n > 0 then a else b) 7; deref a in
let made = let r = ref 0 in let xs = create n (lam i. modref r (deref r + i); deref r) in last xs in
let branches =
  let r = ref 0 in
  repeati (lam i.
    let inner = ref i in
    (if modi i 2 == 0 then modref inner (deref inner + deref r) else modref r (deref r + 10));
    modref r (deref r + deref inner)) n;
  deref r in
let first = ref 1 in
-- Too deep for any stack, unless the tail calls stay so.
let deep = 40000000 * n in
[aliased, apart.0, apart.1, swapped.0, swapped.1, joined, made, branches, even (ref 0) deep,
 fresh first n, deref first, depth (ref 0) (n - 3)]
