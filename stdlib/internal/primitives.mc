-- The language's intrinsics that the compiler itself implements. Every file sees them.

external addi : Int -> Int -> Int
external subi : Int -> Int -> Int
external muli : Int -> Int -> Int
external divi : Int -> Int -> Int
external modi : Int -> Int -> Int
external negi : Int -> Int
external slli : Int -> Int -> Int
external srli : Int -> Int -> Int
external srai : Int -> Int -> Int
external eqi : Int -> Int -> Bool
external neqi : Int -> Int -> Bool
external lti : Int -> Int -> Bool
external leqi : Int -> Int -> Bool
external gti : Int -> Int -> Bool
external geqi : Int -> Int -> Bool

external addf : Float -> Float -> Float
external subf : Float -> Float -> Float
external mulf : Float -> Float -> Float
external divf : Float -> Float -> Float
external pow : Float -> Float -> Float
external negf : Float -> Float
external exp : Float -> Float
external log : Float -> Float
external sqrt : Float -> Float
external sin : Float -> Float
external cos : Float -> Float
external absf : Float -> Float
external eqf : Float -> Float -> Bool
external neqf : Float -> Float -> Bool
external ltf : Float -> Float -> Bool
external leqf : Float -> Float -> Bool
external gtf : Float -> Float -> Bool
external geqf : Float -> Float -> Bool
external floorfi : Float -> Int
external ceilfi : Float -> Int
external roundfi : Float -> Int
external int2float : Int -> Float

external eqc : Char -> Char -> Bool
external char2int : Char -> Int
external int2char : Int -> Char

external create : all a. Int -> (Int -> a) -> [a]
external length : all a. [a] -> Int
external get : all a. [a] -> Int -> a
external cons : all a. a -> [a] -> [a]
external snoc : all a. [a] -> a -> [a]
external concat : all a. [a] -> [a] -> [a]

external ref : all a. a -> Ref a
external deref : all a. Ref a -> a
external modref : all a. Ref a -> a -> ()

external error : all a. String -> a
external unsafeCoerce : all a. all b. a -> b
