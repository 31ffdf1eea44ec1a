-- Drawing the nodes of a Gaussian network. `sample` draws around a state's constant.
include "./network.mc"

let _isDrawn = lam term. stampOf term == 0 || isPinned term

-- Draws a node that has no parents but pinned ones.
let _drawNode = lam sample. lam term : Term.
  let state = stateOf term in
  let drawn = {state.mean with constant = sample state} in
  replaceBy term (pinnedIfHuge state.clock state.unit drawn (deref state.clock).narrowest)

-- Draws a form, calling `drawNode` on each of its nodes that is still in the network.
let _drawForm = lam drawNode. lam form : Form.
  let form = settled form in
  iter (lam term. if _isDrawn term then () else drawNode term) form.terms;
  valueOf (if anyTerm (hasParent (lam. true)) form.terms then substituted form else form)

-- Draws the form's own nodes, and no others.
let drawAlone = lam sample. _drawForm (lam term. gather [term]; _drawNode sample term)

-- Draws a form with its ancestors, which reverses no arc.
let drawWithAncestors = lam sample.
  recursive let drawAll = lam terms : [Term]. lam waiting.
    if null terms then match waiting with Top (terms, waiting) then drawAll terms waiting else ()
    else if _isDrawn (head terms) then drawAll (tail terms) waiting
    else
      refresh (cellOf (head terms));
      let parents = (stateOf (head terms)).mean.terms in
      if anyTerm (lam parent. !(isPinned parent)) parents then drawAll parents (Top (terms, waiting))
      else _drawNode sample (head terms); drawAll (tail terms) waiting
  in _drawForm (lam term. drawAll [term] (Bottom ()))

-- Draws a form if the credit is overdrawn. `draw` draws it with its ancestors, which leaves the
-- network thin.
let economiseWith = lam draw. lam form : Form.
  if null form.terms then () else
  let clock = (stateOf (head form.terms)).clock in
  if (deref clock).credit >= 0 then ()
  else modref clock {deref clock with credit = bankrupt}; draw form; ()
