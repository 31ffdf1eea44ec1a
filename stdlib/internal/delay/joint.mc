-- Gaussian variables that meet, as affine forms over the nodes of a network.
include "./drawing.mc"
include "./rebasing.mc"
include "./uses.mc"

let child = lam clock. lam mean : Form. lam sd.
  checkPrior mean.constant sd;
  newNode clock mean sd (Absolute ())

let prior = lam clock. lam mean. lam sd. child clock (constantForm mean) sd

let bare = lam x : Form. x
let plus = lam x : Form. lam c. {constant = x.constant + c, terms = x.terms}
let minus = lam x : Form. lam c. {constant = x.constant - c, terms = x.terms}

-- A form times a number. Dropping the terms of zero keeps a sparse model sparse.
let times = lam x : Form. lam c.
  {constant = scaledBy mulf x.constant c,
   terms = if happensToEqual c 0.0 then [] else mixTerms c x.terms 0.0 []}

let over = lam x. lam c. times x (1.0 / c)
let negated = lam x. times x -1.0
let subtractedFrom = lam x. lam c. plus (negated x) c
let sum = lam x. lam y. mix 1.0 x 1.0 y
let difference = lam x. lam y. mix 1.0 x -1.0 y

let gaussian = lam. lam act. lam mean : Form. lam sd.
  gaussianFamily.check mean.constant sd;
  childOf act aroundAbsolute mean sd

let gaussianGap = onGap gaussian difference

let sampleAbsolute = lam state : State. drawAround state.mean.constant state.sd
let drawAbsolute = outlined (lam x. drawAlone sampleAbsolute x)
let drawAbsoluteLast = outlined (lam x. drawWithAncestors sampleAbsolute x)
let draw = lam. drawAbsolute
let drawLast = lam. drawAbsoluteLast
let rebased = outlined (lam x. rebasedWith (lam. lam. ()) drawAbsolute x)
let economise = economiseWith drawAbsoluteLast
