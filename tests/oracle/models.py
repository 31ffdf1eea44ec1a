"""Random models: finite ones that can be enumerated, and continuous ones that invite delay."""

from oracle.generator import INNER_FILTERS, Generator, sequence_of
from oracle.terms import NOTHING, RESAMPLE, branch, call, lam, let, node, pair, term
from oracle.typed import (
    BOOL,
    CHANCE,
    DELAYABLE,
    DIST,
    FLOAT,
    INT,
    PRUNED,
    RATE,
    STATE,
    UNIT,
    WEIGHTS,
)


class FiniteGenerator(Generator):
    scalars = (INT, FLOAT, BOOL, BOOL, STATE, STATE, STATE, CHANCE, WEIGHTS, DIST)
    counts = (0, 1, 2, 2, 3, "two", "two", "two")
    data = Generator.data | {STATE: ("zero",), sequence_of(STATE): ("fewStates",)}
    data |= {sequence_of(INT): ("fewStates",), sequence_of(FLOAT): ("fewReals",)}
    del data[sequence_of(BOOL)]
    statement_share, scalar_share = 0.5, 0.7
    most_digests = 4
    may_die = True
    inner_methods = INNER_FILTERS

    def __init__(self, random):
        super().__init__(random)
        self.delays, self.drifts = self.chance(0.3), self.chance(0.3)

    def weights(self, zeros=False):
        shares = [self.one(1, 2, 3, 6) for _ in range(self.states)]
        if zeros and self.may_die and self.chance(0.15):
            shares[self.random.randrange(self.states)] = 0
        return [share / sum(shares) for share in shares]

    def definition(self, scope, size):
        """Often a random variable, or a few, so that later statements have some to use."""
        type_ = self.one(*self.scalars)
        if self.delays and type_ in DELAYABLE and self.chance(0.7):
            type_ = ("delayed", type_)
        drawn = self.draw(type_, scope, self.one(0, 0, 1))
        if drawn is None or not self.chance(0.45 if scope else 0.9):
            return super().definition(scope, size)
        type_, drawn = self.one(
            *[(type_, drawn)] * 6,
            (sequence_of(type_), call("create", self.one(2, "two", "two"), lam("_", drawn))),
            (sequence_of(type_), call("map", lam("_", drawn), "fewStates")),
            (("ref", type_), call("ref", drawn)),
        )
        return type_, drawn._replace(type=type_)

    def draw(self, type_, scope, size):
        if type_ == PRUNED:
            return call("prune", self.prior(STATE, scope, size))
        is_delayed = type_[0] == "delayed"
        prior = self.prior(type_[1] if is_delayed else type_, scope, size)
        if prior is None:
            return None
        if not is_delayed and self.drifts and self.chance(0.4):
            return call("assumeDrift", prior, lam("old", self.kernel(type_)))
        return call("delay" if is_delayed else "assume", prior)

    def prior(self, type_, scope, size):
        if type_ == BOOL:
            return call("Bernoulli", self.term(CHANCE, scope, size))
        return call("Categorical", self.term(WEIGHTS, scope, size)) if type_ == STATE else None

    def kernel(self, type_):
        """A lopsided proposal, given the value `old`."""
        rows = [self.weights() for _ in range(self.states)]
        return {
            BOOL: call("Bernoulli", branch("old", 0.4, 0.9)),
            STATE: call("Categorical", call("get", rows, "old")),
            INT: call("UniformDiscrete", call("subi", "old", 1), call("addi", "old", 2)),
            FLOAT: call("Gaussian", call("addf", "old", 0.3), 1.0),
            CHANCE: call("Uniform", call("subf", "old", 0.3), call("addf", "old", 0.5)),
            RATE: call("Exponential", call("divf", 0.7, "old")),
            WEIGHTS: call("Dirichlet", call("map", call("addf", 1.0), "old")),
        }[type_]

    def term(self, type_, scope, size):
        if type_ == UNIT and size > 0 and self.chance(0.4):
            return self.apply_a_rule(self.evidence(scope, size // 2))._replace(type=UNIT)
        return super().term(type_, scope, size)

    def constant(self, type_, scope):
        if type_ == STATE:
            return self.random.randrange(self.states)
        if type_ == CHANCE:
            return self.one(0.2, 0.5, 0.7, 0.9)
        if type_ == RATE:
            return self.one(0.5, 1.0, 2.0)
        return self.weights(zeros=True) if type_ == WEIGHTS else super().constant(type_, scope)

    def makers(self, type_, scope, size):
        def of(*types):
            return [self.term(part, scope, size) for part in types]

        def table():
            rows = [self.constant(type_, scope) for _ in range(self.states)]
            return call("get", rows, *of(STATE))

        def empirical(item):
            return call("Empirical", [pair(weight, *of(item)) for weight in (0.0, -0.5, 1.0)])

        def either():
            return branch(*of(BOOL), self.constant(type_, scope), self.constant(type_, scope))

        if type_ == STATE:
            return [
                (5, lambda: self.draw(type_, scope, size)),
                (2, lambda: call("assume", *of(DIST))),
                (1, lambda: call("wrap", *of(INT), self.states)),
                (0.5, lambda: call("assume", empirical(STATE))),
            ]
        if type_ in (CHANCE, RATE, WEIGHTS):
            return [(3, table), (1, either)]
        if type_ == PRUNED or type_[0] == "delayed":
            return [(1, lambda: self.draw(type_, scope, size))]
        if type_ == DIST:
            return [
                (2, lambda: call("Categorical", *of(WEIGHTS))),
                (1, lambda: call("Binomial", self.states - 1, *of(CHANCE))),
                (1, lambda: call("UniformDiscrete", 0, *of(STATE))),
                (0.5, lambda: call("BetaBinomial", self.states - 1, *of(RATE), 2.0)),
            ]
        rules = super().makers(type_, scope, size)
        if type_ == BOOL:
            rules.append((10, lambda: self.draw(type_, scope, size)))
        elif type_ == INT:
            rules.append((6, lambda: of(STATE)[0]))
        elif type_ == FLOAT:
            rules += [
                (3, lambda: of(self.one(CHANCE, RATE))[0]),
                (0.5, lambda: call("expectation", empirical(FLOAT))),
                (0.5, lambda: call("logObserve", call("Bernoulli", *of(CHANCE)), *of(BOOL))),
            ]
        elif type_ == UNIT:
            rules += self.evidence(scope, size)
        return rules

    def evidence(self, scope, size):
        def of(*types):
            return [self.term(part, scope, self.one(size, size + 1)) for part in types]

        def guarded():
            """A fault that only a particle of weight zero meets."""
            state = self.name()
            kill = branch(call("eqi", state, 0), call("weight", call("log", 0.0)), NOTHING)
            fault = call("weight", call("get", [-0.5, 0.25], call("subi", state, 1)))
            return let(state, *of(STATE), let("_", kill, fault)) if self.may_die else None

        return [
            (5, lambda: RESAMPLE),
            (6, lambda: call("observe", *of(STATE), call("Categorical", *of(WEIGHTS)))),
            (3, lambda: call("observe", *of(BOOL), call("Bernoulli", *of(CHANCE)))),
            (1, lambda: call("observe", *of(STATE, DIST)) if self.may_die else None),
            (1, lambda: call("observe", 0.3, call("Gaussian", *of(FLOAT), 2.0))),
            (2, lambda: call("weight", call("log", *of(self.one(CHANCE, RATE))))),
            (1, lambda: node("cancel", None, *of(STATE), call("Categorical", self.weights()))),
            (2, lambda: self.plate(scope, size)),
            (1, guarded),
            (3, lambda: self.inference(UNIT, scope, size)),
        ]

    def plate(self, scope, size):
        """Observes data in a loop, with a parameter made inside it or before it."""
        data, family, type_ = self.one(
            (self.one("fewStates", "manyStates"), "Categorical", WEIGHTS),
            (self.one("fewStates", "manyStates"), "Poisson", RATE),
            (self.one("fewStates", "manyStates"), "Geometric", CHANCE),
            (self.one([True, False, True], "manyFlags"), "Bernoulli", CHANCE),
            (self.one("fewReals", "manyReals"), "Gaussian", FLOAT),
        )
        item, parameter, value = self.name(), self.name(), self.term(type_, scope, size)
        distribution = call(family, parameter, *[2.0] * (family == "Gaussian"))
        body = call("observe", item, distribution)
        if self.chance(0.3):
            body = let("_", body, RESAMPLE)
        if self.chance(0.5):
            return let(parameter, value, call("iter", lam(item, body), data))
        return call("iter", lam(item, let(parameter, value, body)), data)


class PrunedGenerator(FiniteGenerator):
    scalars = (PRUNED, PRUNED, PRUNED, PRUNED, PRUNED, STATE, WEIGHTS, INT, BOOL)
    statement_share = 0.55
    most_digests = 2

    def term(self, type_, scope, size):
        if type_ == STATE and self.chance(0.75):
            found = self.variable(PRUNED, scope) or self.inside_a_variable(PRUNED, scope, 0)
            if found is not None:
                return call("pruned", found)._replace(type=STATE)
        if type_ == WEIGHTS and size >= 0 and self.chance(0.4):
            rows = [self.weights(zeros=True) for _ in range(self.states)]
            return call("get", rows, self.term(STATE, scope, -1))._replace(type=WEIGHTS)
        return super().term(type_, scope, size)

    def evidence(self, scope, size):
        def scored():
            return self.term(STATE, scope, 0), call("Categorical", self.term(WEIGHTS, scope, 0))

        return [
            *super().evidence(scope, size),
            (25, lambda: call("observe", *scored())),
            (6, lambda: node("cancel", None, scored()[0], call("Categorical", self.weights()))),
        ]


class ContinuousGenerator(FiniteGenerator):
    scalars = (FLOAT, FLOAT, FLOAT, FLOAT, CHANCE, CHANCE, RATE, RATE, WEIGHTS, STATE, BOOL, INT)
    most_digests = 3
    may_die = False
    inner_methods = (*INNER_FILTERS, "APF {particles = 3}")

    def __init__(self, random):
        super().__init__(random)
        # Variables meet more often in a model that has only a few kinds.
        self.scalars = (*random.sample(self.scalars, self.one(1, 2, 4)), self.one(*self.scalars))

    def prior(self, type_, scope, size):
        def of(part):
            return self.term(part, scope, size)

        def shape():
            return self.one(2.0, 2.5, 4.0)

        def mostly(usual, *others):
            return usual if self.chance(0.75) else self.one(*others)

        distribution = {
            FLOAT: lambda: (
                *mostly(["Gaussian"], ["Gaussian"], ["Laplace"], ["StudentT", 6.0]),
                of(FLOAT),
                self.deviation(scope),
            ),
            CHANCE: lambda: mostly(
                ("Beta", shape(), self.one(3.0, shape(), call("addf", 1.0, of(RATE)))),
                ("Uniform", 0.0, 1.0),
                ("Uniform", 0.0, of(CHANCE)),
            ),
            RATE: lambda: mostly(
                ("Gamma", shape(), self.one(0.25, 0.5, "half")),
                *[("InverseGamma", 4.0, shape()), ("Chi2", 3), ("LogNormal", 0.0, 0.5)],
            ),
            WEIGHTS: lambda: ("Dirichlet", [shape() for _ in range(self.states)]),
            INT: lambda: self.one(("Poisson", of(RATE)), ("Binomial", 3, of(CHANCE))),
        }.get(type_)
        return call(*distribution()) if distribution else super().prior(type_, scope, size)

    def joint(self, scope, size):
        means = [self.term(FLOAT, scope, size) for _ in range(2)]
        return call("MultivariateGaussian", means, [[2.0, 0.6], [0.6, 1.0]])

    def makers(self, type_, scope, size):
        def of(*types):
            return [self.term(part, scope, size) for part in types]

        rules = [*super().makers(type_, scope, size), (6, lambda: self.draw(type_, scope, size))]
        if type_ == FLOAT:
            rules.append((1, lambda: call("assume", call("Uniform", -1.0, 1.0))))
        elif type_ == sequence_of(FLOAT):
            rules.append((6, lambda: call("assume", self.joint(scope, size))))
        elif type_ == CHANCE:
            rules.append((1, lambda: call("mulf", 0.5, *of(CHANCE))))
            rules.append((1, lambda: call("subf", 1.0, call("mulf", 0.99, *of(CHANCE)))))
        elif type_ == RATE:
            rules += [
                (5, lambda: call(self.one("mulf", "divf"), *of(RATE), self.one(2.0, "half"))),
                (2, lambda: call(self.one("addf", "mulf"), *of(RATE, RATE))),
                (1, lambda: call("addf", 0.1, call("assume", call("Exponential", *of(RATE))))),
            ]
        return rules

    def deviation(self, scope):
        if self.chance(0.8):
            return term(self.one(0.7, 1.0, 2.0))
        rate = self.term(RATE, scope, 0)
        root = call("sqrt", rate)
        return self.one(call("divf", 1.0, root), root, call("addf", 0.5, rate))

    def evidence(self, scope, size):
        def observe(value, family, type_, before=(), after=()):
            if type_ not in self.scalars:
                return None
            parameter = self.term(type_, scope, self.one(0, 0, size, size + 1))
            return call("observe", value, call(family, *before, parameter, *after))

        def real():
            return self.term(FLOAT, scope, 0) if self.chance(0.2) else self.one(0.3, -1.0, "half")

        return [
            *super().evidence(scope, size),
            (20, lambda: observe(real(), "Gaussian", FLOAT, after=[self.deviation(scope)])),
            (8, lambda: observe(self.one(0, 1, "two"), "Poisson", RATE)),
            (8, lambda: observe(self.one(0.0, 0.4, "half"), "Exponential", RATE)),
            (8, lambda: observe(self.chance(0.5), "Bernoulli", CHANCE)),
            (5, lambda: observe(self.one(0, "two"), "Binomial", CHANCE, before=[3])),
            (3, lambda: observe(self.one(0, "two"), "Geometric", CHANCE)),
            (2, lambda: observe("two", "NegativeBinomial", CHANCE, before=[1.5])),
            (2, lambda: observe(real(), "Laplace", FLOAT, after=[1.5])),
            (3, lambda: observe([2, 1, 0][: self.states], "Multinomial", WEIGHTS, before=[3])),
            (2, lambda: call("observe", [0.3, -1.0], self.joint(scope, 0))),
            (15, lambda: observe(self.term(STATE, scope, 0), "Categorical", WEIGHTS)),
        ]
