-- Amino acids and discrete traits as the sites of an alignment. Each kind of data has its own range
-- of sites, above DNA's, so that a model of another kind is an error and not a wrong likelihood.
include "./alignment.mc"
include "../internal/special.mc"

let aminoAcids = "ARNDCQEGHILKMFPSTWYV"

let _proteinLetters = aminoAcids ++ "BZJX"
let _firstProteinSite = 16
-- A trait's site is this plus its set of states, as bits. The empty set stands for any state.
let _firstTraitSite = _firstProteinSite + length _proteinLetters

let _encoded = lam encode. lam rows. map (lam row. {name = row.name, sites = map encode row.sites}) rows

let proteinAlignment : [{name : String, sites : String}] -> Alignment = lam rows.
  _encoded (lam c.
    let letter = switch char2upper c case '-' | '?' | '*' | 'U' | 'O' then 'X' case c then c end in
    match index (eqc letter) _proteinLetters with Some i then _firstProteinSite + i
    else error ("proteinAlignment: " ++ [c] ++ " is not a letter for an amino acid")) rows

let traitAlignment : [{name : String, sites : [String]}] -> Alignment = lam rows.
  _encoded (lam states.
    match states with "-" | "?" then _firstTraitSite else
    _firstTraitSite + foldl (lam set. lam c.
      if isDigit c then ori set (slli 1 (char2int c - char2int '0'))
      else error ("traitAlignment: a state must be a digit, not " ++ [c])) 0 states) rows

-- The states that a site allows, as bits, under a model that has `count` of them.
let statesAllowed = lam count. lam site.
  if site < _firstProteinSite then
    require (count == 4 && site >= 0) "DNA needs a substitution model with 4 states";
    site
  else if site < _firstTraitSite then
    require (count == 20) "amino acids need a substitution model with 20 states";
    switch site - _firstProteinSite
    case 20 then 12  -- B is N or D
    case 21 then 96  -- Z is Q or E
    case 22 then 1536  -- J is I or L
    case 23 then slli 1 20 - 1
    case acid then slli 1 acid
    end
  else
    let states = site - _firstTraitSite in
    require (count < 63 && srli states count == 0) "a trait has more states than its substitution model";
    if states == 0 then slli 1 count - 1 else states

-- The site that holds just this state, in the same kind of data as `example`.
let siteOfState = lam example. lam state.
  if example < _firstProteinSite then baseSite state
  else if example < _firstTraitSite then _firstProteinSite + state
  else _firstTraitSite + slli 1 state

-- A letter for each site of any kind. A trait that is not in just one state is `?`.
let sitesString = lam sites.
  map (lam site.
    if site < _firstProteinSite then head (dnaString [site])
    else if site < _firstTraitSite then get _proteinLetters (site - _firstProteinSite)
    else match find (lam state. siteOfState site state == site) (create 10 (lam i. i)) with Some state
      then int2char (char2int '0' + state) else '?') sites

utest sitesString (head (proteinAlignment [{name = "x", sites = "arVb-"}])).sites with "ARVBX"
utest
  map (lam site. filter (lam acid. siteAllows (statesAllowed 20 site) acid) (create 20 (lam i. i)))
    (head (proteinAlignment [{name = "x", sites = "RBZJ"}])).sites
with map (map (lam c. optionGetOr -1 (index (eqc c) aminoAcids))) ["R", "ND", "QE", "IL"]
utest
  let sites = (head (traitAlignment [{name = "x", sites = ["0", "2", "01", "?"]}])).sites in
  (map (statesAllowed 3) sites, sitesString sites)
with ([1, 4, 3, 7], "02??")
