-- Makes a state that gains a term of noise at each step a node, in the place of its newest term.
-- That term is then found by subtraction. The state would otherwise grow without end, and make the
-- network dense.
include "./network.mc"

let sizeOf = lam form : Form.
  foldl (lam size. lam term : Term.
    size + absf term.slope * (absf (stateOf term).mean.constant + (stateOf term).sd))
    (absf form.constant) form.terms

-- Rebases a form. `link unit form` makes the form's nodes agree with the unit. `draw` draws a form.
let rebasedWith = lam link. lam draw. lam form : Form.
  let newest = loop (length form.terms) -1 (lam newest. lam i.
    if usesOf (itemAt form.terms i) == 0 then i else newest) in
  if length form.terms <= 2 || newest < 0 then form else
  let noise = itemAt form.terms newest in
  let rest = {form with terms = without form.terms newest} in
  if absf noise.slope * (stateOf noise).sd <= 1e-9 * sizeOf form then
    -- Subtraction could not find so small a term again, and drawing it costs next to nothing.
    {rest with constant = rest.constant + draw {constant = 0.0, terms = [noise]}}
  else
    link (stateOf noise).unit rest;
    refresh (cellOf noise);
    let state = stateOf noise in
    let mean = mix 1.0 rest noise.slope state.mean in
    let node = newNode state.clock mean (absf noise.slope * state.sd) state.unit in
    countUse (head node.terms);
    replaceBy noise (mix (1.0 / noise.slope) node (-1.0 / noise.slope) (settled rest));
    node
