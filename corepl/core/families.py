"""The table of distribution families. Each row names the library file that holds its code."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import NamedTuple

from corepl.core.ir import Atom, Const, Global

_MASS = "{plain : Float, log : Float, value : Float}"
# The types of `internal/links.mc`.
CHANCE = f"{{success : {_MASS}, failure : {_MASS}, isValid : Bool, suspect : Float}}"
RATE = "{value : Float, log : Float}"


class Link(NamedTuple):
    """A parameter that the record's `linkedMass` takes as a chance or a rate."""

    parameter: str
    type: str
    result: str = _MASS


@dataclass
class Family:
    """What the compiler knows of a family. Types are written in CorePPL, where `a` is any type."""

    name: str
    file: str  # in `stdlib/internal/distributions/`; it defines the record `family`
    parameters: dict[str, str]
    value: str
    _: KW_ONLY
    continuous: bool  # whether every choice that `fromChoices` makes is a real
    # The least and greatest value, each a number or a parameter's name, with false as 0 and true
    # as 1. Pruning sums over those between them.
    bounds: tuple[int | str, int | str] | None = None
    finite: bool = False  # whether it has finitely many values, as it does if it has bounds
    positive: bool = False  # whether its values are, and so may near the limits of a Float
    vector: bool = False  # whether its value is as long as those parameters that are sequences
    link: Link | None = None
    centre: str | None = None  # the parameter about which it is symmetric, as one located choice
    has_density: bool = True
    is_label: bool = False  # whether its values name alternatives, and have no order
    is_flat: bool = False  # whether observing it is mostly a test of bounds
    # A program may have a constructor of this name, which then wins. Miking's own are reserved.
    shadowable: bool = True
    written: int | None = None  # the compiler works out the parameters after this many

    def __post_init__(self) -> None:
        self.finite |= self.bounds is not None

    def bounds_given(self, arguments: Sequence[Atom]) -> list[Atom]:
        """The two bounds at these values of the parameters, or nothing if it has none."""
        given = dict(zip(self.parameters, arguments, strict=False))
        return [given[end] if isinstance(end, str) else Const(end) for end in self.bounds or ()]


def _floats(*names: str) -> dict[str, str]:
    return dict.fromkeys(names, "Float")


def _real(name: str, file: str, *parameters: str, positive: bool = False) -> Family:
    """A continuous family of one Float, whose parameters are Floats."""
    return Family(name, file, _floats(*parameters), "Float", continuous=True, positive=positive)


def _symmetric(name: str, file: str, *parameters: str) -> Family:
    """A family whose last two parameters are its centre and its scale."""
    return replace(_real(name, file, *parameters), centre=parameters[-2])


_OF_P = Link("p", CHANCE)

_OF_MIKING = (
    Family(
        "Bernoulli", "bernoulli.mc", _floats("p"), "Bool",
        continuous=False, bounds=(0, 1), is_label=True, link=_OF_P,
    ),
    Family(
        "Binomial", "binomial.mc", {"n": "Int", "p": "Float"}, "Int",
        continuous=False, bounds=(0, "n"), link=_OF_P,
    ),
    Family(
        "Categorical", "categorical.mc", {"weights": "[Float]"}, "Int",
        continuous=False, finite=True, is_label=True,
    ),
    Family(
        "Multinomial", "multinomial.mc", {"n": "Int", "weights": "[Float]"}, "[Int]",
        continuous=False, finite=True, vector=True,
    ),
    Family(
        "Poisson", "poisson.mc", _floats("rate"), "Int", continuous=False, link=Link("rate", RATE)
    ),
    Family("Geometric", "geometric.mc", _floats("p"), "Int", continuous=False, link=_OF_P),
    Family(
        "UniformDiscrete", "uniform_discrete.mc", {"low": "Int", "high": "Int"}, "Int",
        continuous=False, bounds=("low", "high"), is_flat=True,
    ),
    replace(_real("Uniform", "uniform.mc", "low", "high"), is_flat=True),
    _real("Reciprocal", "reciprocal.mc", "low", "high", positive=True),
    _symmetric("Gaussian", "gaussian.mc", "mean", "sd"),
    _real("Exponential", "exponential.mc", "rate", positive=True),
    _real("Gamma", "gamma.mc", "shape", "scale", positive=True),
    _real("Beta", "beta.mc", "a", "b", positive=True),
    Family("Chi2", "chi2.mc", {"df": "Int"}, "Float", continuous=True, positive=True),
    Family(
        "Dirichlet", "dirichlet.mc", {"concentrations": "[Float]"}, "[Float]",
        continuous=True, positive=True, vector=True,
    ),
    Family(
        "TreeInferenceCategorical", "tree_inference_categorical.mc",
        {"weights": "[Float]", "sets": "[[Int]]"}, "[Int]", continuous=False, finite=True,
    ),
    Family(
        "Empirical", "empirical.mc",
        {"samples": "[(Float, a)]", "sums": "[Float]", **_floats("logZ", "acceptance")}, "a",
        continuous=False, finite=True, has_density=False, written=1,
    ),
)  # fmt: skip

_OTHERS = (
    Family(
        "NegativeBinomial", "negative_binomial.mc", _floats("n", "p"), "Int",
        continuous=False, link=_OF_P,
    ),
    Family(
        "BetaBinomial", "beta_binomial.mc", {"n": "Int", **_floats("a", "b")}, "Int",
        continuous=False, bounds=(0, "n"),
    ),
    _real("Lomax", "lomax.mc", "shape", "scale", positive=True),
    _symmetric("StudentT", "student_t.mc", "df", "location", "scale"),
    _real("InverseGamma", "inverse_gamma.mc", "shape", "scale", positive=True),
    _real("LogNormal", "log_normal.mc", "mu", "sigma", positive=True),
    _symmetric("Laplace", "laplace.mc", "location", "scale"),
    _symmetric("Cauchy", "cauchy.mc", "location", "scale"),
    Family(
        "MultivariateGaussian", "multivariate_gaussian.mc",
        {"mean": "[Float]", "covariance": "[[Float]]"}, "[Float]", continuous=True, vector=True,
    ),
)  # fmt: skip

FAMILIES = {
    family.name: family
    for family in (*(replace(row, shadowable=False) for row in _OF_MIKING), *_OTHERS)
}

# The law of a Brownian path. It is no family: the specialiser writes a draw from it as a function
# that draws Gaussians, so closed Core has no construct on it.
WIENER = "Wiener"


def family_code(name: str) -> Global:
    """The library's record of functions for the family."""
    return Global(f"internal/distributions/{FAMILIES[name].file}", "family")
