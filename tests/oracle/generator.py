"""Random well-typed programs. Each gives a tuple of Ints that digest its variables."""

import itertools

from oracle.terms import (
    NEVER,
    NOTHING,
    RESAMPLE,
    branch,
    call,
    inferred,
    lam,
    let,
    match,
    node,
    pair,
    project,
    record,
    recursive,
    term,
)
from oracle.typed import (
    BOOL,
    FLOAT,
    INT,
    SHAPE,
    TENSOR_SIZE,
    TREE,
    UNIT,
    cases,
    digest,
    plain,
    record_of,
    tuple_of,
)

INNER_FILTERS = (
    "Importance {particles = 1}",
    "Importance {particles = 3, prune = false}",
    "Importance {particles = 9, dynamicDelay = true}",
    "BPF {particles = two, resampleFrac = 1.0}",
    'BPF {particles = 3, resample = "align", subsample = true, subsampleSize = 2}',
    'BPF {particles = 9, resample = "likelihood", prune = true, dynamicDelay = false}',
)


def sequence_of(item):
    return ("sequence", item)


class Generator:
    """Makes deterministic programs. A scope is a tuple of (name, type), and `size` a rough budget.

    A rule is (weight, function), and the function gives a term, or None if it does not apply.
    """

    scalars = (INT, INT, FLOAT, BOOL)
    counts = (0, 1, 2, 3, 5, 9, 17, 40, 300, "two", "two", "zero")
    data = {
        INT: ("zero", "two"),
        FLOAT: ("half",),
        BOOL: ("yes",),
        sequence_of(INT): ("fewStates", "manyStates"),
        sequence_of(FLOAT): ("fewReals", "manyReals"),
        sequence_of(BOOL): ("manyFlags",),
    }
    statement_share, scalar_share = 0.2, 0.5
    most_digests = 9
    # With nothing to weigh, even a short chain is exact.
    inner_methods = (
        *INNER_FILTERS,
        "APF {particles = 2}",
        "Importance {particles = 2, earlyStop = false}",
        "PIMH {particles = 2}",
        "NaiveMCMC {iterations = 2}",
        "TraceMCMC {iterations = 2}",
        "LightweightMCMC {continue = (lam. 0, lam n. lam. lam. (addi n 1, lti n 2))}",
    )

    def __init__(self, random):
        self.random = random
        self.states = random.choice((2, 2, 3))
        self.numbers = itertools.count()
        self.infers = self.chance(0.2)

    def program(self):
        def result(scope):
            shown = self.random.sample(
                scope, min(len(scope), self.random.randint(1, self.most_digests))
            )
            return pair(0, *(digest(t, name, self.states)._replace(type=INT) for name, t in shown))

        size = self.one(2, 4, 8, 12, 20)
        return self.prelude(
            lambda scope: self.block(scope, self.random.randint(3, 10), size, result)
        )

    def prelude(self, rest):
        """Sometimes a few definitions with no draws, which a model may capture or hoist."""
        ordinary = Generator(self.random)
        ordinary.states, ordinary.numbers, ordinary.infers = self.states, self.numbers, False
        return ordinary.block((), self.one(0, 0, 0, 1, 3), 2, rest)

    # Choices

    def one(self, *options):
        return self.random.choice(options)

    def chance(self, share):
        return self.random.random() < share

    def name(self):
        return f"v{next(self.numbers)}"

    def type(self, scope=(), depth=2):
        if scope and self.chance(0.25):
            return self.one(*scope)[1]
        if depth == 0 or self.chance(self.scalar_share):
            return self.one(*self.scalars)
        a, b = self.type(scope, depth - 1), self.type(scope, depth - 1)
        return self.one(
            *[sequence_of(a)] * 3, ("ref", a), ("ref", a), ("tensor", a),
            *(("function", a, b), ("function", b, a), ("option", a), TREE, SHAPE),
            *(tuple_of(a, b), record_of(p=a, q=b, r=INT)),
        )  # fmt: skip

    def count(self, scope):
        if self.chance(0.25):
            return call("wrap", self.term(INT, scope, 1), self.one(2, 3, 4))
        return term(self.one(*self.counts))

    def apply_a_rule(self, rules):
        weights, functions = zip(*rules, strict=True)
        while True:
            if (made := self.random.choices(functions, weights)[0]()) is not None:
                return term(made)

    # Terms

    def term(self, type_, scope, size):
        rules = [(6 if size < 2 else 1, lambda: self.variable(type_, scope))]
        rules.append((3, lambda: self.inside_a_variable(type_, scope, size)))
        if size < 1:
            rules.append((1, lambda: self.constant(type_, scope)))
        else:
            rules.append((5, lambda: self.apply_a_rule(self.makers(type_, scope, size // 2))))
        if size >= 3:
            rules.append((6, lambda: self.apply_a_rule(self.control(type_, scope, size // 2))))
        return self.apply_a_rule(rules)._replace(type=type_)

    def variable(self, type_, scope):
        names = [name for name, found in scope if found == type_]
        if names and self.chance(0.85):
            return self.one(*names, *names[-2:], *names[-1:])
        return self.one(*self.data[type_]) if type_ in self.data and self.chance(0.4) else None

    def constant(self, type_, scope):
        if type_ == INT:
            return self.one(0, 1, 2, 3, -1, 7)
        if type_ == FLOAT:
            return self.one(0.0, 1.0, -0.5, 0.25, 2.0, 1.5)
        if type_ == BOOL:
            return self.chance(0.5)
        if type_ == TREE or type_[0] == "delayed" or isinstance(type_, str) and not cases(type_):
            return plain(type_, self.states)
        return self.structure(type_, scope, 0)

    def function(self, parameters, result, scope, size):
        bound = tuple((self.name(), parameter) for parameter in parameters)
        return lam(*(name for name, _ in bound), self.body(result, scope + bound, size))

    def body(self, type_, scope, size):
        length = self.random.randint(0, min(3, size // 2 + 1)) if size else 0
        return self.block(scope, length, size // 2, lambda inner: self.term(type_, inner, size))

    def block(self, scope, length, size, result):
        if length == 0:
            return result(scope)
        if scope and self.chance(self.statement_share):
            name, value = "_", self.term(UNIT, scope, self.one(1, 2, max(1, size)))
        else:
            name, (type_, value) = self.name(), self.definition(scope, max(1, size))
            scope = (*scope, (name, type_))
        return let(name, value, self.block(scope, length - 1, size, result))

    def definition(self, scope, size):
        type_ = self.type(scope)
        if self.chance(0.08):
            return sequence_of(type_), self.rebuilding(type_, scope, size // 2)
        if self.chance(0.4) and (made := self.inference(type_, scope, size)):
            return type_, made
        return type_, self.term(type_, scope, size)

    def inside_a_variable(self, type_, scope, size):
        def reach(found, value):
            if found == type_:
                return value
            match found:
                case ("record", fields) if fields:
                    label, part = self.one(*fields)
                    return reach(part, project(value, label))
                case ("ref", item):
                    return reach(item, call("deref", value))
                case ("delayed", item):
                    return reach(item, call("delayed", value))
                case ("tensor", item):
                    return reach(
                        item, call("tensorGetExn", value, [self.index(scope, TENSOR_SIZE)])
                    )
                case ("function", parameter, result) if size >= 0:
                    if _holds(result, type_):
                        return reach(
                            result, call(value, self.term(parameter, scope, size // 2 - 1))
                        )
                case ("sequence", item) if _holds(item, type_):
                    items = self.name()
                    at = self.index(scope, call("length", items))
                    if (inner := reach(item, call("get", items, at))) is not None:
                        empty = plain(type_, self.states)
                        return let(items, value, branch(call("null", items), empty, inner))
            return None

        holders = [(t, name) for name, t in scope if t != type_ and _holds(t, type_)]
        return reach(*self.one(*holders)) if holders else None

    def index(self, scope, count):
        return call("wrap", self.variable(INT, scope) or self.one(0, 1, 2), count)

    def structure(self, type_, scope, size):
        match type_:
            case ("record", fields):
                return record({label: self.term(part, scope, size) for label, part in fields})
            case ("sequence", item):
                length = self.one(0, 1, 2, 2, 2, 3, 3)
                return [self.term(item, scope, size // 2) for _ in range(length)]
            case ("ref", item):
                return call("ref", self.term(item, scope, size))
            case ("tensor", item):
                fill = self.function([sequence_of(INT)], item, scope, size)
                return call("tensorCreateDense", [self.one(TENSOR_SIZE, "two")], fill)
            case ("function", parameter, result):
                return self.function([parameter], result, scope, 2 * size)
        name, payload = self.one(*cases(type_).items())
        return node(
            "construct",
            name,
            self.structure(payload, scope, size)
            if name == "Fork"
            else self.term(payload, scope, size),
        )

    def makers(self, type_, scope, size):
        """The rules that are particular to a type."""

        def of(*types):
            return [self.term(part, scope, size) for part in types]

        def function(parameters, result):
            return self.function(parameters, result, scope, size)

        other = self.type(scope, 1)
        if type_ == INT:
            return [
                (5, lambda: call(self.one("addi", "addi", "subi", "muli", "maxi"), *of(INT, INT))),
                (1, lambda: call(self.one("divi", "modi"), *of(INT), self.one(2, -3, "two", -1))),
                (1, lambda: call("length", *of(sequence_of(other)))),
                (3, lambda: digest(other, *of(other), self.states)),
            ]
        if type_ == FLOAT:
            return [
                (5, lambda: call(self.one("addf", "addf", "subf", "mulf"), *of(FLOAT, FLOAT))),
                (
                    2,
                    lambda: call(self.one("mulf", "divf"), *of(FLOAT), self.one(2.0, -1.0, "half")),
                ),
                (1, lambda: call(self.one("negf", "negf", "absf"), *of(FLOAT))),
                (1, lambda: call("int2float", call("modi", *of(INT), 3))),
            ]
        if type_ == BOOL:
            return [
                (3, lambda: call(self.one("eqi", "neqi", "lti", "geqi"), *of(INT, INT))),
                (2, lambda: call(self.one("ltf", "geqf"), call("subf", *of(FLOAT, FLOAT)), 0.0137)),
                (1, lambda: call(self.one("and", "or"), *of(BOOL, BOOL))),
                (1, lambda: call("not", *of(BOOL))),
            ]
        if type_ == UNIT:
            return [
                (5, lambda: self.assignment(scope, size)),
                (2, lambda: call("iter", function([other], UNIT), *of(sequence_of(other)))),
                (1, lambda: call("iteri", function([INT, other], UNIT), *of(sequence_of(other)))),
                (1, lambda: call("ignore", *of(other))),
            ]
        rules = [(5, lambda: self.structure(type_, scope, size))]
        match type_:
            case ("sequence", item):
                others = sequence_of(other)
                rules += [
                    (4, lambda: call("create", self.count(scope), function([INT], item))),
                    (1, lambda: call("make", self.count(scope), *of(item))),
                    (4, lambda: self.rebuilding(item, scope, size)),
                    (2, lambda: call("cons", *of(item, type_))),
                    (2, lambda: call("snoc", *of(type_, item))),
                    (1, lambda: call("concat", *of(type_, type_))),
                    (1, lambda: call("reverse", *of(type_))),
                    (1, lambda: call("join", *of(sequence_of(type_)))),
                    (
                        1,
                        lambda: call(
                            "subsequence",
                            call("cons", *of(item, type_)),
                            self.one(0, 1),
                            self.count(scope),
                        ),
                    ),
                    (
                        1,
                        lambda: call(
                            "set", call("snoc", *of(type_, item)), self.one(0, "zero"), *of(item)
                        ),
                    ),
                    (
                        3,
                        lambda: call(
                            self.one("map", "mapSlowly"), function([other], item), *of(others)
                        ),
                    ),
                    (1, lambda: call("mapi", function([INT, other], item), *of(others))),
                    (1, lambda: call("zipWith", function([item, other], item), *of(type_, others))),
                ]
            case ("record", fields) if not fields[0][0].isdigit():
                label, part = self.one(*fields)
                rules.append((3, lambda: node("update", label, *of(type_, part))))
            case ("function", parameter, result):
                halves = ("function", other, result), ("function", parameter, other)
                rules.append((2, lambda: call("compose", *of(*halves))))
                rules.append((1, lambda: call(function([other, parameter], result), *of(other))))
            case ("tensor", _):
                rules.append((1, lambda: call("tensorCopy", *of(type_))))
        return rules

    def rebuilding(self, item, scope, size):
        """A loop that grows a sequence, uses it as a stack, or replaces its items."""
        items, type_ = self.name(), sequence_of(item)
        anywhere = self.index(scope, call("length", items))
        way, near = self.one(
            ("snoc", call("subi", call("length", items), 1)), ("cons", 0), ("set", anywhere)
        )
        position = self.one(near, near, near, anywhere)

        def step(scope):
            new = self.term(item, scope, size)
            rest = items
            if way != "set" and self.chance(0.3):
                popped = call("tail" if way == "cons" else "init", items)
                rest = self.one(popped, branch(self.term(BOOL, scope, 1), popped, items))
            operands = {"snoc": (rest, new), "cons": (new, rest), "set": (items, anywhere, new)}
            return let("_", self.one(NOTHING, RESAMPLE, RESAMPLE), call(way, *operands[way]))

        old = self.name()
        inner = (*scope, (old, item), *[(items, type_)] * self.one(0, 0, 1))
        body = let(old, call("get", items, position), self.block(inner, self.one(0, 1), size, step))
        start = call("snoc", self.term(type_, scope, 0), self.term(item, scope, 0))
        count = self.count(scope)
        return self.one(
            call("repeatedly", count, lam(items, body), start),
            call("foldl", lam(items, "_", body), start, call("make", count, NOTHING)),
        )._replace(type=type_)

    def assignment(self, scope, size):
        cells = [
            part for _, found in scope for part in _parts(found) if part[0] in ("ref", "tensor")
        ]
        if not cells:
            return None
        kind, item = type_ = self.one(*cells)
        cell, value = self.term(type_, scope, 0), self.term(item, scope, size + 1)
        if kind == "ref":
            return call("modref", cell, value)
        return call("tensorSetExn", cell, [self.index(scope, TENSOR_SIZE)], value)

    def control(self, type_, scope, size):
        """The rules that give any type."""

        def of(*types):
            return [self.term(part, scope, size) for part in types]

        def function(*parameters):
            return self.function(parameters, type_, scope, size)

        other = self.type(scope, 1)
        return [
            (
                5,
                lambda: branch(
                    *of(BOOL), self.body(type_, scope, size), self.body(type_, scope, size)
                ),
            ),
            (3, lambda: self.body(type_, scope, size + 1)),
            (3, lambda: self.matching(type_, scope, size)),
            (3, lambda: call("foldl", function(type_, other), *of(type_, sequence_of(other)))),
            (1, lambda: call("foldr", function(other, type_), *of(type_, sequence_of(other)))),
            (1, lambda: call("repeatedly", self.count(scope), function(type_), *of(type_))),
            (1, lambda: call(*of(("function", other, type_), other))),
            (1, lambda: call("get", of(type_, type_), self.index(scope, 2))),
            (3, lambda: self.recursion(type_, scope, size)),
            (1, lambda: self.tree_walk(type_, scope, size)),
            (4, lambda: self.inference(type_, scope, size)),
        ]

    def inference(self, type_, scope, size):
        """Its result holds no cell, as the evaluator does not copy them."""
        if not self.infers or any(p[0] in ("ref", "tensor", "function") for p in _parts(type_)):
            return None
        model = self.body(type_, scope, size + 2)
        return inferred(self.one(*self.inner_methods), model)._replace(type=type_)

    def pattern(self, type_, bound, depth=2):
        """Adds its names to `bound`; with None for that, it has none."""
        if depth == 0 or self.chance(0.2):
            if bound is None:
                return "_"
            bound.append((self.name(), type_))
            return bound[-1][0]
        if self.chance(0.15):
            first, second = (self.pattern(type_, None, depth - 1) for _ in range(2))
            return (
                "&",
                self.one(("!", first), ("|", first, second)),
                self.pattern(type_, bound, 1),
            )
        match type_:
            case "Int" | "State":
                return self.one(0, 1, 2)
            case "Bool":
                return self.chance(0.5)
            case ("record", fields):
                labels = tuple(label for label, _ in fields)
                return (
                    "record",
                    labels,
                    tuple(self.pattern(t, bound, depth - 1) for _, t in fields),
                )
            case ("sequence", item):
                front, back = (
                    tuple(self.pattern(item, bound, depth - 1) for _ in range(length))
                    for length in self.one((1, 0), (0, 1), (1, 1), (2, 0), (0, 0))
                )
                if self.chance(0.3):
                    return ("items", front + back)
                return ("ends", front, self.pattern(type_, bound, 0), back)
        if variant := cases(type_):
            name, payload = self.one(*variant.items())
            return ("con", name, self.pattern(payload, bound, depth - 1))
        return self.pattern(type_, bound, 0)

    def matching(self, type_, scope, size):
        subject, bound = self.one(*scope)[1] if scope else self.type(), []
        pattern = self.pattern(subject, bound)
        then, otherwise = self.body(type_, (*scope, *bound), size), self.term(type_, scope, size)
        return match(self.term(subject, scope, size // 2), pattern, then, otherwise)

    def recursion(self, type_, scope, size):
        """One or two functions that count down, by tail calls or not."""
        functions = {
            self.name(): self.one(type_, self.type(scope, 1)) for _ in range(self.one(1, 1, 2))
        }

        def invoke(count, scope):
            name, parameter = self.one(*functions.items())
            return call(name, count, self.term(parameter, scope, size))

        def define(parameter):
            count, argument, result = self.name(), self.name(), self.name()
            inner = (*scope, (count, INT), (argument, parameter))

            def go_on(scope):
                again = invoke(call("subi", count, 1), scope)
                if self.chance(0.4):
                    return let(result, again, self.body(type_, (*scope, (result, type_)), size))
                if self.chance(0.3):
                    return branch(
                        self.term(BOOL, scope, 1), again, self.term(type_, scope, size // 2)
                    )
                return again

            step = self.block(inner, self.one(0, 1, 2), size // 2, go_on)
            stop = self.term(type_, inner, size // 2)
            return lam(count, argument, branch(call("leqi", count, 0), stop, step))

        defined = {name: define(parameter) for name, parameter in functions.items()}
        return recursive(defined, invoke(self.count(scope), scope))

    def tree_walk(self, type_, scope, size):
        walk, tree, fork, leaf, left, right = (self.name() for _ in range(6))
        joined = self.body(type_, (*scope, (left, type_), (right, type_)), size)
        for name, side in ((right, "right"), (left, "left")):
            joined = let(name, call(walk, project(fork, side)), joined)
        tip = match(
            tree, ("con", "Leaf", leaf), self.body(type_, (*scope, (leaf, INT)), size), NEVER
        )
        function = lam(tree, match(tree, ("con", "Fork", fork), joined, tip))
        return recursive({walk: function}, call(walk, self.term(TREE, scope, size)))


def _parts(type_):
    """The type, and those of the values that can be got out of it."""
    yield type_
    match type_:
        case ("record", fields):
            for _, part in fields:
                yield from _parts(part)
        case ("ref" | "tensor" | "sequence" | "delayed", part) | ("function", _, part):
            yield from _parts(part)


def _holds(outer, inner):
    return inner in _parts(outer)
