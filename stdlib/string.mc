-- Strings, which are sequences of characters.
include "./bool.mc"
include "./char.mc"
include "./option.mc"
include "./seq.mc"

let int2string = lam n.
  -- The most negative Int has no positive counterpart, so digits are taken from a negative number.
  recursive let digits = lam negative. lam text.
    let text = cons (int2char (char2int '0' - modi negative 10)) text in
    if negative > -10 then text else digits (divi negative 10) text
  in
  let text = digits (if n < 0 then n else negi n) "" in
  if n < 0 then cons '-' text else text

let string2int = lam text.
  let value = foldl (lam n. lam c. 10 * n + cmpChar c '0') 0 in
  match text with "-" ++ digits then negi (value digits) else value text

let eqString = lam a. lam b. eqSeq eqc a b
let neqString = lam a. lam b. not (eqString a b)

-- Compares two strings. The shorter comes first, whereas `ltString` is in dictionary order.
let cmpString = lam a. lam b. seqCmp cmpChar a b

let ltString = lam a. lam b.
  let order = cmpString (subsequence a 0 (length b)) (subsequence b 0 (length a)) in
  order < 0 || (order == 0 && length a < length b)

let strJoin : String -> [String] -> String = seqJoin
let strStartsWith = lam part. lam text. isPrefix eqc part text
let strEndsWith = lam part. lam text. isSuffix eqc part text
let seq2string = lam f. lam s. join ["[", strJoin ", " (map f s), "]"]

let strSplit = lam separator. lam text.
  recursive let scan = lam parts. lam start. lam at.
    if at + length separator > length text then snoc parts (subsequence text start (length text))
    else if eqString separator (subsequence text at (length separator)) then
      let next = at + length separator in
      scan (snoc parts (subsequence text start (at - start))) next next
    else scan parts start (at + 1)
  in if null separator then [text] else scan [] 0 0

recursive let strTrim = lam text.
  if null text then text
  else if isWhitespace (head text) then strTrim (tail text)
  else if isWhitespace (last text) then strTrim (init text)
  else text
end

utest map int2string [0, 7, -10, 1234, slli 1 63]
with ["0", "7", "-10", "1234", "-9223372036854775808"]
utest map string2int ["0", "42", "-305"] with [0, 42, -305]
utest [eqString "a" "a", neqString "a" "a", cmpString "b" "aa" < 0] with [true, false, true]
utest map (ltString "ab") ["b", "aa", "ab", "abc", ""] with [true, false, false, true, false]
utest (strStartsWith "ab" "abc", strEndsWith "ab" "abc") with (true, false)
utest seq2string int2string [1, 2] with "[1, 2]"
utest map (strSplit "::") ["a::b::", "", ":::"] with [["a", "b", ""], [""], ["", ":"]]
utest map strTrim [" a b\n", " \t"] with ["a b", ""]
