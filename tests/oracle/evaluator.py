"""The plain reading of a program: every path of a finite one, with its chance and weight."""

import math
import operator
import random
from collections import Counter
from functools import partial, reduce
from typing import NamedTuple

from oracle.terms import DATA

MOST_STEPS = 100_000
MOST_PATHS = 1_000
LONGEST = 3_000


class Unsuitable(Exception):
    """The program faults, or is too large to enumerate."""


class _Died(Exception):
    pass


class Path(NamedTuple):
    """`stops` has the weight so far after each weighing and each `resample`, and says which."""

    chance: float
    weight: float
    value: object
    stops: list[tuple[str, float]]


def _wrapped(function):
    return lambda a, b: (function(a, b) + 2**63) % 2**64 - 2**63


def _bounded(function):
    def bounded(*args):
        value = function(*args)
        if not (len(value) < LONGEST if isinstance(value, list) else abs(value) < 1e9):
            raise Unsuitable("a value grows too large")
        return value

    return bounded


def _quotient(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def _position(items, index):
    if not 0 <= index < len(items):
        raise IndexError(index)
    return index


def _replaced(items, index, value):
    return [*items[: _position(items, index)], value, *items[index + 1 :]]


def _log_beta(a, b):
    return math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)


def _masses(distribution):
    match distribution:
        case ("Bernoulli", p):
            return {True: p, False: 1 - p}
        case ("Categorical", weights):
            return {k: weight / sum(weights) for k, weight in enumerate(weights)}
        case ("Binomial", n, p):
            return {k: math.comb(n, k) * p**k * (1 - p) ** (n - k) for k in range(n + 1)}
        case ("UniformDiscrete", low, high):
            return {k: 1 / (high - low + 1) for k in range(low, high + 1)}
        case ("BetaBinomial", n, a, b):
            return {
                k: math.comb(n, k) * math.exp(_log_beta(a + k, b + n - k) - _log_beta(a, b))
                for k in range(n + 1)
            }
        case ("Empirical", samples):
            weights = Counter()
            for sample in samples:
                weights[sample["1"]] += math.exp(sample["0"])
            return {value: weight / weights.total() for value, weight in weights.items()}
    return None


def _density(distribution, x):
    match distribution:
        case ("Gaussian", mean, sd):
            return math.exp(-0.5 * ((x - mean) / sd) ** 2) / (sd * math.sqrt(2 * math.pi))
        case ("Poisson", rate):
            return math.exp(-rate) * rate**x / math.factorial(x) if x >= 0 else 0.0
        case ("Exponential", rate):
            return rate * math.exp(-rate * x)
        case ("Geometric", p):
            return p * (1 - p) ** x if x >= 0 else 0.0
        case ("NegativeBinomial", n, p):
            return p**n * (1 - p) ** x / (x + n) / math.exp(_log_beta(n, x + 1))
        case ("Laplace", location, scale):
            return math.exp(-abs(x - location) / scale) / (2 * scale)
        case ("Multinomial", n, weights):
            shares = (w**k / math.factorial(k) for w, k in zip(weights, x, strict=True))
            return math.factorial(n) * math.prod(shares)
        case ("MultivariateGaussian", [first, second], [[a, b], [_, c]]):
            rest = "Gaussian", second + b / a * (x[0] - first), math.sqrt(c - b * b / a)
            return _density(("Gaussian", first, math.sqrt(a)), x[0]) * _density(rest, x[1])
    return _masses(distribution).get(x, 0.0)


_ONE_PARAMETER = "Bernoulli Categorical Poisson Exponential Geometric Dirichlet Empirical Chi2"
_TWO_PARAMETERS = """Binomial UniformDiscrete Gaussian Gamma Beta Uniform NegativeBinomial Laplace
    Multinomial MultivariateGaussian InverseGamma LogNormal"""
_THREE_PARAMETERS = "BetaBinomial StudentT"
_COMPARISONS = {"eq": "eq", "neq": "ne", "lt": "lt", "leq": "le", "gt": "gt", "geq": "ge"}
_UNARY = {
    "negi": lambda a: _wrapped(operator.sub)(0, a),
    "not": operator.not_,
    "negf": operator.neg,
    "absf": abs,
    "sqrt": math.sqrt,
    "log": lambda x: math.log(x) if x else -math.inf,
    "floorfi": math.floor,
    "int2float": _bounded(float),
    "length": len,
    "null": operator.not_,
    "tail": lambda items: items[1:],
    "init": lambda items: items[:-1],
    "reverse": lambda items: items[::-1],
    "join": _bounded(lambda lists: [item for items in lists for item in items]),
    "ref": lambda value: [value],
    "deref": lambda cell: cell[0],
    "tensorCopy": list,
    "pruned": lambda value: value,
    "delayed": lambda value: value,
    "expectation": lambda distribution: sum(x * p for x, p in _masses(distribution).items()),
    **{name: lambda a, name=name: (name, a) for name in _ONE_PARAMETER.split()},
}
_BINARY = {
    **{name + "i": _wrapped(getattr(operator, name)) for name in ("add", "sub", "mul")},
    **{name + "f": _bounded(getattr(operator, name)) for name in ("add", "sub", "mul")},
    **{a + kind: getattr(operator, b) for a, b in _COMPARISONS.items() for kind in "if"},
    "divi": _wrapped(_quotient),
    "modi": lambda a, b: a - b * _quotient(a, b),
    "divf": _bounded(operator.truediv),
    "and": operator.and_,
    "or": operator.or_,
    "maxi": max,
    "get": lambda items, index: items[_position(items, index)],
    "cons": lambda item, items: [item, *items],
    "snoc": lambda items, item: [*items, item],
    "concat": _bounded(operator.add),
    "make": lambda count, item: [item] * count,
    "create": lambda count, f: [f(index) for index in range(count)],
    "map": lambda f, items: [f(item) for item in items],
    "mapi": lambda f, items: [f(index)(item) for index, item in enumerate(items)],
    "iter": lambda f, items: ([f(item) for item in items], {})[1],
    "iteri": lambda f, items: ([f(index)(item) for index, item in enumerate(items)], {})[1],
    "logObserve": lambda distribution, x: math.log(_density(distribution, x)),
    "tensorCreateDense": lambda shape, f: [f([index]) for index in range(shape[0])],
    "tensorGetExn": lambda items, at: items[_position(items, at[0])],
    **{name: lambda a, b, name=name: (name, a, b) for name in _TWO_PARAMETERS.split()},
}
_TERNARY = {
    "set": _replaced,
    "subsequence": lambda items, start, count: items[start : start + count],
    "zipWith": lambda f, xs, ys: [f(x)(y) for x, y in zip(xs, ys, strict=False)],
    "foldl": lambda f, start, items: reduce(lambda a, x: f(a)(x), items, start),
    "foldr": lambda f, start, items: reduce(lambda a, x: f(x)(a), reversed(items), start),
    **{name: lambda a, b, c, name=name: (name, a, b, c) for name in _THREE_PARAMETERS.split()},
}


def _curried(arity, function):
    return function if arity == 1 else lambda x: _curried(arity - 1, partial(function, x))


BUILTINS = {name: value for name, (_, value) in DATA.items()} | {
    name: _curried(arity, function)
    for arity, table in enumerate((_UNARY, _BINARY, _TERNARY), 1)
    for name, function in table.items()
}


def _matches(pattern, value, bound):
    def each(patterns, values):
        return all(_matches(p, v, bound) for p, v in zip(patterns, values, strict=True))

    match pattern:
        case str():
            bound[pattern] = value
            return True
        case ("con", name, inner):
            return value[0] == name and _matches(inner, value[1], bound)
        case ("record", labels, parts):
            return each(parts, [value[label] for label in labels])
        case ("items", parts):
            return len(parts) == len(value) and each(parts, value)
        case ("ends", front, middle, back):
            first, last = len(front), len(value) - len(back)
            parts = [*value[:first], value[first:last], *value[last:]]
            return first <= last and each([*front, middle, *back], parts)
        case ("!", inner):
            return not _matches(inner, value, {})
        case ("|", left, right):
            return _matches(left, value, bound) or _matches(right, value, bound)
        case ("&", left, right):
            return each((left, right), (value, value))
    return pattern == value


class _Run:
    """Follows `choices` at its first draws, and notes the choices that it leaves untried."""

    def __init__(self, steps, choices=()):
        self.steps, self.chance, self.weight = steps, 1.0, 1.0
        self.choices, self.draws, self.untried, self.stops = list(choices), 0, [], []
        self.overwritten = []

    def draw(self, distribution):
        outcomes = [item for item in _masses(distribution).items() if item[1] > 0]
        if self.draws == len(self.choices):
            self.untried += [[*self.choices, other] for other in range(1, len(outcomes))]
            self.choices.append(0)
        value, chance = outcomes[self.choices[self.draws]]
        self.draws += 1
        self.chance *= chance
        return value

    def weigh(self, factor):
        self.weight *= factor
        if factor == 0:
            raise _Died
        if not 1e-100 < self.weight < 1e100:
            raise Unsuitable("the weight is extreme")
        self.stops.append(("weight", self.weight))
        return {}

    def store(self, items, index, value):
        self.overwritten.append((items, index, items[_position(items, index)]))
        items[index] = value
        return {}

    def apart(self, model, scope):
        """The model of an `infer` has its own refs and checkpoints."""
        writes, stops = len(self.overwritten), len(self.stops)
        value = self.evaluate(model, scope)
        while len(self.overwritten) > writes:
            items, index, items[index] = self.overwritten.pop()
        self.stops[stops:] = [("weight", self.weight)]
        return value

    def result(self, program):
        constructs = {
            "assume": self.draw,
            "prune": self.draw,
            "delay": self.draw,
            "assumeDrift": lambda distribution: lambda _: self.draw(distribution),
            "modref": lambda cell: partial(self.store, cell, 0),
            "tensorSetExn": lambda items: lambda at: partial(self.store, items, at[0]),
            "weight": lambda amount: self.weigh(math.exp(amount)),
            "observe": lambda x: lambda distribution: self.weigh(_density(distribution, x)),
        }
        try:
            return self.evaluate(program, BUILTINS | constructs)
        except (ArithmeticError, IndexError, RecursionError, ValueError) as fault:
            raise Unsuitable(repr(fault)) from None

    def evaluate(self, tree, scope):
        op, attr, args, _ = tree
        self.steps -= 1
        if self.steps < 0:
            raise Unsuitable("it takes too long")
        match op:
            case "literal":
                return attr
            case "name":
                return scope[attr]
            case "apply":
                function = self.evaluate(args[0], scope)
                for arg in args[1:]:
                    function = function(self.evaluate(arg, scope))
                return function
            case "lambda":
                return lambda value: self.evaluate(args[0], {**scope, attr: value})
            case "let":
                return self.evaluate(args[1], {**scope, attr: self.evaluate(args[0], scope)})
            case "recursive":
                scope = dict(scope)
                scope.update(zip(attr, [self.evaluate(f, scope) for f in args[:-1]], strict=True))
                return self.evaluate(args[-1], scope)
            case "if":
                return self.evaluate(args[1 if self.evaluate(args[0], scope) else 2], scope)
            case "match":
                bound = {}
                if _matches(attr, self.evaluate(args[0], scope), bound):
                    return self.evaluate(args[1], scope | bound)
                return self.evaluate(args[2], scope)
            case "inferred":
                return self.apart(args[0], scope)
        values = [self.evaluate(arg, scope) for arg in args]
        match op:
            case "record":
                return dict(zip(attr, values, strict=True))
            case "update":
                return {**values[0], attr: values[1]}
            case "project":
                return values[0][attr]
            case "sequence":
                return values
            case "construct":
                return attr, values[0]
            case "cancel":
                return self.weigh(1 / _density(values[1], values[0]))
            case "resample":
                self.stops.append(("resample", self.weight))
                return {}
        raise Unsuitable("it reaches never")


def paths(program):
    """Those of weight zero are left out."""
    found, pending, steps = [], [[]], MOST_STEPS
    while pending:
        run = _Run(steps, pending.pop())
        try:
            value = run.result(program)
            found.append(Path(run.chance, run.weight, value, run.stops))
        except _Died:
            pass
        pending += run.untried
        steps = run.steps
        if len(found) + len(pending) > MOST_PATHS:
            raise Unsuitable("it has too many paths")
    z = sum(path.chance * path.weight for path in found)
    alive = sum(path.chance for path in found)
    if alive < 0.02 or sum(path.chance * (path.weight / z) ** 2 for path in found) > 100:
        raise Unsuitable("its weights are too uneven to be sampled")
    return found


class _Rehearsal(_Run):
    """Draws values that are merely plausible."""

    def __init__(self, seed):
        super().__init__(MOST_STEPS // 30)
        self.random = random.Random(seed)

    def draw(self, distribution):
        if masses := _masses(distribution):
            return self.random.choices(list(masses), masses.values())[0]
        match distribution:
            case ("Poisson" | "Geometric" | "NegativeBinomial", *_):
                return self.random.randrange(4)
            case ("MultivariateGaussian", means, _):
                return [self.random.uniform(0.1, 0.9) for _ in means]
            case ("Dirichlet", concentrations):
                return [share / sum(concentrations) for share in concentrations]
        return self.random.uniform(0.1, 0.9)


def rehearse(program, count=12):
    """A few paths of a continuous program. Raises `Unsuitable` if it is large or often dies."""
    runs = [_Rehearsal(seed) for seed in range(count)]
    try:
        values = [run.result(program) for run in runs]
    except _Died:
        raise Unsuitable("it dies") from None
    return [Path(1 / count, r.weight, v, r.stops) for r, v in zip(runs, values, strict=True)]
