-- Characters. The classes are those of ASCII.
include "./seq.mc"

let eqChar = eqc
let cmpChar = lam a. lam b. char2int a - char2int b
let ltChar = lam a. lam b. cmpChar a b < 0

let _between = lam low. lam high. lam c. cmpChar c low >= 0 && cmpChar c high <= 0
let isDigit = lam c. _between '0' '9' c
let isAlpha = lam c. _between 'a' 'z' c || _between 'A' 'Z' c
let isAlphanum = lam c. isAlpha c || isDigit c
let isWhitespace = lam c. any (eqc c) " \n\t\r"
let char2upper = lam c. if _between 'a' 'z' c then int2char (char2int c - 32) else c
let char2lower = lam c. if _between 'A' 'Z' c then int2char (char2int c + 32) else c

utest [ltChar 'a' 'b', ltChar 'a' 'a', eqChar 'a' 'a'] with [true, false, true]
utest map (lam p. filter p "a Z0\t9_") [isDigit, isAlpha, isAlphanum, isWhitespace]
with ["09", "aZ", "aZ09", " \t"]
utest (map char2upper "aZ{", map char2lower "aZ[") with ("AZ{", "az[")
