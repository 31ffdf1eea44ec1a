-- Functions on `Either`, whose `Left` is by custom the failure.
include "./option.mc"

let eitherEither = lam onLeft. lam onRight. lam e.
  switch e
  case Left x then onLeft x
  case Right x then onRight x
  end

let eitherIsLeft = lam e. eitherEither (lam. true) (lam. false) e
let eitherIsRight = lam e. not (eitherIsLeft e)

utest map (eitherEither negi length) [Left 1, Right "ab"] with [-1, 2]
utest map eitherIsRight [Left 1, Right "ab"] with [false, true]
