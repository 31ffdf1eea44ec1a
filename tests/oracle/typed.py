"""The types of generated programs, with a plain value and an Int digest for each.

Some are finer than the language's, so that any term of the type is a valid parameter: a `STATE`
indexes `WEIGHTS`, a `CHANCE` is between 0 and 1, and a `RATE` is positive.
"""

from oracle.terms import NEVER, NOTHING, branch, call, lam, let, match, node, project, record, term

INT, FLOAT, BOOL, TREE, SHAPE = "Int", "Float", "Bool", "Tree", "Shape"
STATE, PRUNED, WEIGHTS, CHANCE, RATE, DIST = "State", "Pruned", "Weights", "Chance", "Rate", "Dist"
UNIT = ("record", ())
TENSOR_SIZE = 2


def record_of(**fields):
    return ("record", tuple(fields.items()))


def tuple_of(*types):
    return ("record", tuple((str(index), type_) for index, type_ in enumerate(types)))


def cases(type_):
    """The constructors of a variant with their payloads, the simplest first; else nothing."""
    if type_ == TREE:
        return {"Leaf": INT, "Fork": record_of(left=TREE, mark=FLOAT, right=TREE)}
    if type_ == SHAPE:
        return {"Dot": UNIT, "Line": tuple_of(FLOAT, INT), "Ring": ("sequence", INT)}
    return {"None": UNIT, "Some": type_[1]} if type_[0] == "option" else {}


_PLAIN_PRIORS = {
    STATE: lambda states: ("UniformDiscrete", 0, states - 1),
    INT: lambda _: ("Poisson", 1.0),
    FLOAT: lambda _: ("Gaussian", 0.0, 1.0),
    CHANCE: lambda _: ("Beta", 2.0, 2.0),
    RATE: lambda _: ("Gamma", 2.0, 0.5),
    WEIGHTS: lambda states: ("Dirichlet", [2.0] * states),
}
DELAYABLE = tuple(_PLAIN_PRIORS)


def plain(type_, states):
    match type_:
        case ("record", fields):
            return record({label: plain(part, states) for label, part in fields})
        case ("sequence", _):
            return term([])
        case ("ref", item):
            return call("ref", plain(item, states))
        case ("tensor", item):
            return call("tensorCreateDense", [TENSOR_SIZE], lam("_", plain(item, states)))
        case ("function", _, result):
            return lam("_", plain(result, states))
        case ("delayed", item):
            return call("delay", call(*_PLAIN_PRIORS[item](states)))
    for name, payload in cases(type_).items():
        return node("construct", name, plain(payload, states))
    return term(
        {
            INT: 1,
            FLOAT: 0.5,
            BOOL: True,
            STATE: 0,
            CHANCE: 0.25,
            RATE: 1.5,
            WEIGHTS: [1 / states] * states,
            PRUNED: call("prune", call("Categorical", [1 / states] * states)),
            DIST: call("UniformDiscrete", 0, 0),
        }[type_]
    )


def mixed(first, second):
    return call("modi", call("addi", call("muli", first, 31), second), 1_000_003)


def digest(type_, value, states):
    """An Int that depends on most of a value."""

    def of(part_type, part):
        return digest(part_type, part, states)

    if type_ in (INT, STATE):
        return term(value)
    if type_ in (FLOAT, CHANCE, RATE):
        # The offset keeps round numbers, which rewrites may round otherwise, off the boundaries.
        return call("floorfi", call("addf", call("mulf", value, 2.0), 0.0137))
    match type_:
        case "Bool":
            return branch(value, 1, 0)
        case "Pruned":
            return call("pruned", value)
        case "Weights":
            return of(CHANCE, call("get", value, 0))
        case "Dist":
            return call("assume", value)
        case "Tree":
            return call("digestTree", value)
        case ("record", fields):
            total = 0
            for label, part in fields:
                total = mixed(total, of(part, project("whole", label)))
            return let("whole", value, total)
        case ("sequence", item):
            return call("foldl", lam("sum", "item", mixed("sum", of(item, "item"))), 1, value)
        case ("ref", item):
            return of(item, call("deref", value))
        case ("delayed", item):
            return of(item, call("delayed", value))
        case ("tensor", item):
            items = lam("at", call("tensorGetExn", "tensor", ["at"]))
            return let("tensor", value, of(("sequence", item), call("create", TENSOR_SIZE, items)))
        case ("function", parameter, result):
            return of(result, call(value, plain(parameter, states)))
    total = NEVER
    for number, (name, payload) in enumerate(cases(type_).items()):
        total = match(
            "variant", ("con", name, "payload"), mixed(number, of(payload, "payload")), total
        )
    return let("variant", value, total)


def _helpers():
    def step(*args):
        return call("repeatedly", call("subi", "n", 1), "f", *args)

    left, right = (call("digestTree", project("fork", side)) for side in ("left", "right"))
    fork = mixed(mixed(left, digest(FLOAT, project("fork", "mark"), 0)), right)
    leaf = match("tree", ("con", "Leaf", "n"), "n", NEVER)
    mapped = let("first", call("f", "x"), call("cons", "first", call("mapSlowly", "f", "rest")))
    return {
        "digestTree": lam("tree", match("tree", ("con", "Fork", "fork"), fork, leaf)),
        "repeatedly": lam("n", "f", "x", branch(call("leqi", "n", 0), "x", step(call("f", "x")))),
        "mapSlowly": lam("f", "xs", match("xs", ("ends", ("x",), "rest", ()), mapped, [])),
        "compose": lam("f", "g", "x", call("f", call("g", "x"))),
        "wrap": lam(
            "n", "count", call("modi", call("addi", call("modi", "n", "count"), "count"), "count")
        ),
        "ignore": lam("_", NOTHING),
    }


# Recursive and polymorphic functions that every program may use.
HELPERS = _helpers()
