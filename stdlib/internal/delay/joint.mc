-- Affine forms over the nodes of a Gaussian network.
include "./lone.mc"
include "./network.mc"

let child = lam clock. lam mean : Form. lam sd.
  checkPrior mean.constant sd;
  newNode clock mean (sd * sd) (Absolute ())

let prior = lam clock. lam mean. lam sd. child clock (constantForm mean) sd

let bare = lam x : Form. x
let plus = lam x : Form. lam c. {constant = x.constant + c, terms = x.terms}
let minus = lam x : Form. lam c. {constant = x.constant - c, terms = x.terms}

-- Dropping the terms of zero keeps a sparse model sparse.
let times = lam x : Form. lam c.
  {constant = x.constant * c, terms = if c == 0.0 then [] else mixTerms c x.terms 0.0 []}

let over = lam x. lam c. times x (1.0 / c)
let negated = lam x. times x -1.0
let subtractedFrom = lam x. lam c. plus (negated x) c
let sum = lam x. lam y. mix 1.0 x 1.0 y
let difference = lam x. lam y. mix 1.0 x -1.0 y

let gaussian = lam. lam act. lam mean : Form. lam sd.
  gaussianFamily.check mean.constant sd;
  childOf act (lam act. lam m. lam v. act.from (Gaussian m (sqrt v))) mean (sd * sd)

let sampleAbsolute = lam state : State. assume (Gaussian state.mean.constant (sqrt state.variance))
let drawAbsolute = outlined (lam x. drawAlone sampleAbsolute x)
let drawAbsoluteLast = outlined (lam x. drawWithAncestors sampleAbsolute x)
let draw = lam. drawAbsolute
let drawLast = lam. drawAbsoluteLast
