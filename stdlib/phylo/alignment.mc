-- Aligned DNA. A site is a set of bases, as bits: A = 1, C = 2, G = 4, T = 8. An IUPAC code is the
-- union of its bases, and a gap or an unknown base is 15.
include "../string.mc"
include "../internal/special.mc"

type Alignment = [{name : String, sites : [Int]}]

-- The site that holds just one base. Bases are numbered A = 0, C = 1, G = 2, T = 3.
let baseSite = lam base. slli 1 base
let siteAllows = lam site. lam base. andi site (baseSite base) != 0

let _siteLetters = "ACMGRSVTWYHKDBN"
let dnaString = lam sites. map (lam site. get _siteLetters (site - 1)) sites

let dnaSites = lam text.
  map (lam c.
    let letter = switch char2upper c case 'U' then 'T' case '-' | '?' then 'N' case c then c end in
    match index (eqc letter) _siteLetters with Some i then i + 1
    else error "dnaSites: the text has a letter that is not an IUPAC code for DNA") text

let siteCount = lam alignment : Alignment.
  if null alignment then error "the alignment has no sequences" else length (head alignment).sites

let sitesOf = lam alignment : Alignment. lam name.
  match find (lam row. eqString row.name name) alignment with Some row then row.sites
  else error ("the alignment has no sequence named " ++ name)

-- Every third site, from the first, second or third.
let codonPosition = lam position. lam alignment : Alignment.
  require (position >= 1 && position <= 3) "a codon position is 1, 2 or 3";
  map (lam row. {row with sites =
    create ((length row.sites - position + 3) / 3) (lam i. get row.sites (3 * i + position - 1))}) alignment

-- The shares of A, C, G and T among the sites that are not ambiguous.
let baseFrequencies = lam alignment : Alignment.
  normalised (create 4 (lam base.
    let count = lam sum. lam site. if site == baseSite base then sum + 1.0 else sum in
    foldl (lam sum. lam row. foldl count sum row.sites) 0.0 alignment))

utest dnaSites "ACgtuRY-?N" with [1, 2, 4, 8, 8, 5, 10, 15, 15, 15]
utest dnaString (dnaSites "ACGTRYKMSWBDHVN") with "ACGTRYKMSWBDHVN"
utest filter (siteAllows (head (dnaSites "B"))) [0, 1, 2, 3] with [1, 2, 3]
utest
  let alignment = [{name = "x", sites = dnaSites "AAR"}, {name = "y", sites = dnaSites "CT-"}] in
  (siteCount alignment, sitesOf alignment "y", baseFrequencies alignment)
with (3, [2, 8, 15], [0.5, 0.25, 0.0, 0.25])
