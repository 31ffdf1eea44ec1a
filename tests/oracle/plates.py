"""One likelihood of sequences on a tree, written in randomly chosen ways, and its exact value."""

import math
import random
from typing import NamedTuple

import numpy as np

GAP = 3
PRIOR = [0.5, 0.3, 0.2]

# The tips are the first nodes and the root is the last, so no recursion can be unrolled.
HEADER = f"""include "common.mc"
include "ext/arr-ext.mc"
external children : [[Int]]
external lengths : [Float]
external codes : [[Int]]
external columns : [[Int]]
external letters : [String]
external speeds : [Float]
external isCounted : Bool
type Clade
mexpr
let prior = {PRIOR} in
let n = length (head codes) in
let root = length children - 1 in
let sites = range 0 n 1 in
let moves = lam time. let stay = exp (negf time) in
  create 3 (lam from. create 3 (lam to.
    (1.0 - stay) * get prior to + (if from == to then stay else 0.0))) in
"""

# A tip's state at site `i`, where GAP is a gap.
TIPS = {
    "rows": "get (get codes {node}) {i}",
    "columns": "get (get columns {i}) {node}",
    "letters": "(let c = get (get letters {node}) {i} in"
    " if eqc c '-' then 3 else char2int c - char2int 'a')",
}

# Each runs `{body}` for every site `i`.
LOOPS = {
    "repeati": "repeati (lam i. {body}) n",
    "range": "iter (lam i. {body}) (range 0 n 1)",
    "shared range": "iter (lam i. {body}) sites",
    "from one": "iter (lam k. let i = k - 1 in {body}) (range 1 (n + 1) 1)",
    "map": "(mapi (lam i. lam. {body}) (head codes); ())",
    "counter": "(foldl (lam i. lam. ({body}); i + 1) 0 (head codes); ())",
    "backwards": "repeati (lam k. let i = n - 1 - k in {body}) n",
    "counting up": "(recursive let go = lam i. if i == n then () else ({body}); go (i + 1)"
    " in go 0)",
    "counting down": "(recursive let go = lam i. if i >= 0 then ({body}); go (i - 1) else ()"
    " in go (n - 1))",
    "walking": "(recursive let go = lam i. lam rest. match rest with [_] ++ more"
    " then ({body}); go (i + 1) more else () in go 0 (head codes))",
}

# The same, where `{plate}` is a sequence and the body needs its item `s`.
LOOPS_OVER = {
    "iteri": "iteri (lam i. lam s. {body}) {plate}",
    "iter2": "iter2 (lam i. lam s. {body}) sites {plate}",
    "zip": "iter (lam pair : (Int, Int). match pair with (i, s) in {body}) (zip sites {plate})",
    "records": "iter (lam r : {{at : Int, state : Int}}. let i = r.at in let s = r.state in {body})"
    " (mapi (lam i. lam s. {{at = i, state = s}}) {plate})",
    "filter": "iter (lam pair : (Int, Int). match pair with (i, s) in {body})"
    " (filter (lam pair : (Int, Int). pair.0 >= 0) (zip sites {plate}))",
    "head and tail": "(recursive let go = lam i. lam rest. if null rest then () else"
    " let s = head rest in ({body}); go (i + 1) (tail rest) in go 0 {plate})",
}

# Each weighs by the sum of `{body}` over the sites.
SUMS = {
    "fold": "weight (foldl (lam sum. lam i. sum + ({body})) 0.0 sites)",
    "sum of a map": "weight (foldl addf 0.0 (create n (lam i. {body})))",
    "ref": "(let sum = ref 0.0 in repeati (lam i. modref sum (deref sum + ({body}))) n;"
    " weight (deref sum))",
    "accumulator": "(recursive let go = lam i. lam sum. if i < n then go (i + 1) (sum + ({body}))"
    " else sum in weight (go 0 0.0))",
    "recursive sum": "(recursive let go = lam i. if i == n then 0.0 else ({body}) + go (i + 1)"
    " in weight (go 0))",
}

# Each makes the sequence of `{item}` at every site `i`.
MAKERS = {
    "create": "create n (lam i. {item})",
    "map": "map (lam i. {item}) sites",
    "snoc": "foldl (lam made. lam i. snoc made ({item})) [] sites",
    "cons": "(recursive let go = lam i. if i == n then [] else let x = {item} in"
    " cons x (go (i + 1)) in go 0)",
    "by length": "(recursive let go = lam made. let i = length made in"
    " if i == n then made else go (snoc made ({item})) in go [])",
    "array": "(let a = arrMake n 0 in repeati (lam i. arrSetExn a i ({item})) n; extArrToSeq a)",
    "reversed": "reverse (foldl (lam made. lam i. cons ({item}) made) [] sites)",
}


class Holder(NamedTuple):
    """How a clade holds its root's states."""

    declarations: str
    of_tip: str
    of_fork: str
    state: str  # of `{clade}` at site `i`


HOLDERS = {
    "sequence": Holder("", "{states}", "{states}", "get {clade} i"),
    "record": Holder(
        "let statesOf = lam c : {states : [Int], size : Int}. c.states in",
        "{{states = {states}, size = 1}}",
        "{{states = {states}, size = 2}}",
        "get (statesOf {clade}) i",
    ),
    "variant": Holder(
        "con Tip : [Int] -> Clade in con Fork : {states : [Int]} -> Clade in",
        "Tip ({states})",
        "Fork {{states = {states}}}",
        "(match {clade} with Tip xs then get xs i"
        " else match {clade} with Fork f in get f.states i)",
    ),
    "closure": Holder(
        "",
        "(let xs = {states} in lam i. get xs i)",
        "(let xs = {states} in lam i. get xs i)",
        "{clade} i",
    ),
    "tensor": Holder(
        "",
        "(let xs = {states} in tensorCreateDense [n] (lam at. get xs (head at)))",
        "(let xs = {states} in tensorCreateDense [n] (lam at. get xs (head at)))",
        "tensorGetExn {clade} [i]",
    ),
    "letters": Holder(
        "",
        'map (get "abc-") {states}',
        'map (get "abc-") {states}',
        "(let c = get {clade} i in if eqc c '-' then 3 else char2int c - char2int 'a')",
    ),
    "variant at each site": Holder(
        "con Seen : Int -> Clade in con Unseen : Int -> Clade in",
        "map (lam x. Seen x) ({states})",
        "map (lam x. Unseen x) ({states})",
        "(switch get {clade} i case Seen x then x case Unseen x then x end)",
    ),
}


class Example(NamedTuple):
    text: str
    choices: list[str]
    data: dict
    log_z: float


class _Writer:
    def __init__(self, source):
        self.random, self.choices = source, []
        self.is_marked = self.one({"marked": True, "unmarked": False})
        self.tip = self.one(TIPS)
        self.has_speeds = self.one({"one speed": False, "": False, "speeds by site": True})
        self.pause = self.one({"": "", "filter": "assume (Uniform 0.0 1.0); resample;"})

    def one(self, options):
        name = self.random.choice(list(options))
        self.choices += [name] * bool(name)
        return options[name]

    def variable(self, law):
        law = f"(Categorical {law})"
        return f"pruned (prune {law})" if self.is_marked else f"assume {law}"

    def row(self, node, state):
        """The law of the node's state at site `i`, given its parent's."""
        speed = " * get speeds i" if self.has_speeds else ""
        return f"(get (moves (get lengths {node}{speed})) {state})"

    def tip_state(self, node):
        return self.tip.format(node=node, i="i")

    def over(self, plate, body):
        """A loop in which `s` is the plate's item at site `i`."""
        by_index = {
            k: v.replace("{body}", "let s = get {plate} i in {body}") for k, v in LOOPS.items()
        }
        return self.one(by_index | LOOPS_OVER).format(plate=plate, body=body)

    def made(self, item):
        return self.one(MAKERS).format(item=item)

    def roots(self):
        drawn = self.variable("prior")
        over_make = f"map (lam p. {self.variable('p')}) (make n prior)"
        return self.one({"": lambda: self.made(drawn), "map over make": lambda: over_make})()

    # From the tips up: each clade's root has the prior until it is joined

    def joining(self):
        holder = self.one(HOLDERS)
        tip = self.one(
            {"": lambda: "get codes node", "copied tips": lambda: self.made(self.tip_state("node"))}
        )()
        on_prior = "if x < 3 then observe x (Categorical prior) else ()"
        return f"""{holder.declarations}
recursive let visit = lam node.
  let below = get children node in
  if null below then
    let states = {tip} in
    iter (lam x. {on_prior}) states;
    {holder.of_tip.format(states="states")}
  else
    let clades = map visit below in
    {self.pause}
    {self.join(holder.state.format(clade="clade"))}
    {holder.of_fork.format(states="ancestor")}
in visit root; ()"""

    def join(self, state):
        row = self.row("child", "s")
        known = f"let x = {state} in if x < 3 && isCounted then {{}} else {{}}"
        observe, cancel = f"observe x (Categorical {row})", "cancel (observe x (Categorical prior))"
        term = known.format(f"log (get {row} x) - log (get prior x)", "0.0")
        ratio = known.format(f"get {row} x / get prior x", "1.0")
        made = f"let ancestor = {self.roots()} in\n    "

        def each(body):
            return f"iter2 (lam child. lam clade. {body}) below clades"

        def both():
            statements = {
                "observe, cancel": f"{observe}; {cancel}",
                "cancel, observe": f"{cancel}; {observe}",
            }
            forms = {name: known.format(f"({text})", "()") for name, text in statements.items()}
            return self.one(forms | {"weight": f"weight ({term})"})

        def apart():
            parts = [self.over("ancestor", known.format(part, "()")) for part in (observe, cancel)]
            return made + each("; ".join(self.random.sample(parts, 2))) + ";"

        def summed():
            total = f"foldl2 (lam sum. lam child. lam clade. sum + ({term})) 0.0 below clades"
            return made + self.one(SUMS).format(body=f"let s = get ancestor i in {total}") + ";"

        def multiplied():
            two = [
                f"(let child = get below {k} in let clade = get clades {k} in {ratio})"
                for k in (0, 1)
            ]
            return made + self.over("ancestor", f"weight (log ({' * '.join(two)}))") + ";"

        def while_made():
            item = f"let s = {self.variable('prior')} in {each(both())}; s"
            return f"let ancestor = {self.made(item)} in"

        forms = {
            "sites inside": lambda: made + each(self.over("ancestor", both())) + ";",
            "daughters inside": lambda: made + self.over("ancestor", each(both())) + ";",
            "cancel apart": apart,
            "one sum": summed,
            "one product": multiplied,
            "scored as made": while_made,
        }
        return self.one(forms)()

    # From the root down

    def seen(self, node, parent):
        row = self.row(node, parent)
        return (
            f"let x = {self.tip_state(node)} in if x < 3 then observe x (Categorical {row}) else ()"
        )

    def descending(self):
        drawn = self.variable(self.row("child", "s"))
        child = self.one(
            {
                "mapi": lambda: f"mapi (lam i. lam s. {drawn}) states",
                "by index": lambda: self.made(f"let s = get states i in {drawn}"),
            }
        )()
        return f"""recursive let visit = lam node. lam states.
  {self.pause}
  iter (lam child.
    if null (get children child) then {self.over("states", self.seen("child", "s"))}
    else visit child ({child})) (get children node)
in visit root ({self.roots()})"""

    # The sites outermost

    def outermost(self):
        root, drawn = self.variable("prior"), self.variable(self.row("child", "s"))
        seen, row = self.seen("child", "s"), self.row("child", "s")
        is_tip = "null (get children child)"
        down = (
            f"""recursive let visit = lam i. lam node. lam s.
  iter (lam child. if {is_tip} then {seen} else visit i child ({drawn})) (get children node) in
""",
            f"visit i root ({root})",
        )
        up = (
            f"""recursive let visit = lam i. lam node.
  let s = {root} in
  iter (lam child. if {is_tip} then {seen} else
    let x = visit i child in
    observe x (Categorical {row}); cancel (observe x (Categorical prior))) (get children node);
  s in
""",
            "visit i root; ()",
        )
        records = (
            f"""recursive let visit = lam i. lam node.
  let time = get lengths node{" * get speeds i" if self.has_speeds else ""} in
  if null (get children node) then
    {{state = {self.tip_state("node")}, time = time, isTip = true}} else
  let below = map (visit i) (get children node) in
  let s = {root} in
  iter (lam r : {{state : Int, time : Float, isTip : Bool}}.
    (if r.state < 3 then observe r.state (Categorical (get (moves r.time) s)) else ());
    if r.isTip then () else cancel (observe r.state (Categorical prior))) below;
  {{state = s, time = time, isTip = false}} in
""",
            "visit i root; ()",
        )
        listed = (
            "",
            f"""(foldl (lam states. lam child.
    let parent = optionGetOr 0 (index (any (eqi child)) children) in
    let s = get states (root - parent) in
    if {is_tip} then ({seen}); states else snoc states ({drawn}))
    [{root}] (range (root - 1) -1 -1); ())""",
        )
        forms = {"down": down, "up": up, "records up": records, "list of states": listed}
        functions, body = self.one(forms)
        return functions + self.one(LOOPS).format(body=body)


def _data(source, has_speeds):
    tips, sites = source.choice([2, 4, 5]), 30
    children, free = [[] for _ in range(tips)], list(range(tips))
    while len(free) > 1:
        children.append([free.pop(source.randrange(len(free))) for _ in range(2)])
        free.append(len(children) - 1)
    patterns = [
        ([source.choice([0, 0, 1, 1, 2, 2, GAP]) for _ in range(tips)], source.choice([0.5, 2.0]))
        for _ in range(9)
    ]
    columns, speeds = zip(*(source.choice(patterns) for _ in range(sites)), strict=True)
    codes = np.transpose(columns).tolist()
    return {
        "children": children,
        "lengths": [source.uniform(0.1, 1.0) for _ in children],
        "codes": codes,
        "columns": list(columns),
        "letters": ["".join("abc-"[code] for code in row) for row in codes],
        "speeds": list(speeds) if has_speeds else [1.0] * sites,
        "isCounted": True,
    }


def _felsenstein(data):
    def below(node, site):
        if not data["children"][node]:
            code = data["codes"][node][site]
            return np.ones(3) if code == GAP else np.eye(3)[code]
        return math.prod(along(child, site) for child in data["children"][node])

    def along(node, site):
        stay = math.exp(-data["lengths"][node] * data["speeds"][site])
        return ((1 - stay) * np.array([PRIOR] * 3) + stay * np.eye(3)) @ below(node, site)

    root = len(data["children"]) - 1
    return sum(math.log(PRIOR @ below(root, site)) for site in range(len(data["speeds"])))


def example(number):
    writer = _Writer(random.Random(f"plates {number}"))
    shapes = {"joining": writer.joining, "": writer.joining}
    shapes |= {"descending": writer.descending, "sites outermost": writer.outermost}
    text = HEADER + writer.one(shapes)()
    data = _data(writer.random, writer.has_speeds)
    return Example(text, writer.choices, data, _felsenstein(data))
