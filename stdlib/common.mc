-- Printing, repetition and combinators.
include "./seq.mc"
include "./internal/machine.mc"

let printLn = lam text. print (snoc text '\n'); flushStdout ()
let printSeq = lam texts. print (join texts)
let printSeqLn = lam texts. printLn (join texts)
let dprintLn = lam x. printLn (show x)

let repeati : (Int -> ()) -> Int -> () = lam f. lam n. loop (if n > 0 then n else 0) () (lam. f)
let repeat : (() -> ()) -> Int -> () = lam f. lam n. repeati (lam. f ()) n

let identity = lam x. x
let const = lam x. lam. x
let apply = lam f. lam x. f x
let flip = lam f. lam x. lam y. f y x
let compose = lam f. lam g. lam x. f (g x)
let curry = lam f. lam x. lam y. f (x, y)
let uncurry : all a. all b. all c. (a -> b -> c) -> (a, b) -> c = lam f. lam pair. f pair.0 pair.1
let fix = lam f. recursive let self = lam x. f self x in self

utest let sum = ref 0 in repeati (lam i. modref sum (deref sum + i)) 5; deref sum with 10
utest let calls = ref 0 in repeat (lam. modref calls (deref calls + 1)) 20; deref calls with 20
utest [identity 1, const 1 2, apply negi 1, flip subi 1 3, compose negi (addi 1) 2]
with [1, 1, -1, 2, -3]
utest curry (uncurry subi) 3 1 with 2
utest fix (lam self. lam n. if n == 0 then 1 else n * self (n - 1)) 5 with 120
