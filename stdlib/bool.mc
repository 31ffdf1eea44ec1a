-- Booleans. `and` and `or` evaluate both operands; `&&` and `||` stop early.

let not = lam a. if a then false else true
let and = lam a. lam b. if a then b else false
let or = lam a. lam b. if a then true else b
let xor = lam a. lam b. if a then not b else b
let xnor = lam a. lam b. if a then b else not b
let eqBool = xnor
let cmpBool = lam a. lam b. (if a then 1 else 0) - (if b then 1 else 0)
let allb = lam s. foldl and true s
let someb = lam s. foldl or false s
let bool2string = lam a. if a then "true" else "false"

let string2bool = lam text.
  switch text
  case "true" then true
  case "false" then false
  case _ then error "string2bool: the text must be true or false"
  end

utest map (lam f. [f false false, f false true, f true false, f true true]) [and, or, xor, eqBool]
with [[false, false, false, true], [false, true, true, true],
      [false, true, true, false], [true, false, false, true]]
utest [cmpBool false true, cmpBool true true, cmpBool true false] with [-1, 0, 1]
utest [allb [], allb [true, false], someb [], someb [false, true]] with [true, false, false, true]
utest map (lam a. string2bool (bool2string a)) [true, false] with [true, false]
