"""The distribution families. Their samplers and densities are in the library."""

import re
from typing import NamedTuple

from corepl.core.ir import Global


class Family(NamedTuple):
    """Types are written in CorePPL, where `a` stands for any type.

    `finite` says that the support is. A `shadowable` family is one that Miking CorePPL lacks, so
    that an existing program may have a constructor of its name, which then wins. Parameters after
    the first `written` are worked out by the compiler.
    """

    name: str
    parameters: dict[str, str]
    value: str
    finite: bool = False
    shadowable: bool = False
    written: int | None = None


def _floats(*names: str) -> dict[str, str]:
    return dict.fromkeys(names, "Float")


FAMILIES = {
    family.name: family
    for family in (
        Family("Bernoulli", _floats("p"), "Bool", finite=True),
        Family("Binomial", {"n": "Int", "p": "Float"}, "Int", finite=True),
        Family("Categorical", {"weights": "[Float]"}, "Int", finite=True),
        Family("Multinomial", {"n": "Int", "weights": "[Float]"}, "[Int]", finite=True),
        Family("Poisson", _floats("rate"), "Int"),
        Family("Geometric", _floats("p"), "Int"),
        Family("UniformDiscrete", {"low": "Int", "high": "Int"}, "Int", finite=True),
        Family("Uniform", _floats("low", "high"), "Float"),
        Family("Reciprocal", _floats("low", "high"), "Float"),
        Family("Gaussian", _floats("mean", "sd"), "Float"),
        Family("Exponential", _floats("rate"), "Float"),
        Family("Gamma", _floats("shape", "scale"), "Float"),
        Family("Beta", _floats("a", "b"), "Float"),
        Family("Chi2", {"df": "Int"}, "Float"),
        Family("Dirichlet", {"concentrations": "[Float]"}, "[Float]"),
        Family(
            "TreeInferenceCategorical",
            {"weights": "[Float]", "sets": "[[Int]]"},
            "[Int]",
            finite=True,
        ),
        Family(
            "Empirical",
            {"samples": "[(Float, a)]", "sums": "[Float]", **_floats("logZ", "acceptance")},
            "a",
            finite=True,
            written=1,
        ),
        Family("NegativeBinomial", _floats("n", "p"), "Int", shadowable=True),
        Family(
            "BetaBinomial", {"n": "Int", **_floats("a", "b")}, "Int", finite=True, shadowable=True
        ),
        Family("Lomax", _floats("shape", "scale"), "Float", shadowable=True),
        Family("StudentT", _floats("df", "location", "scale"), "Float", shadowable=True),
        Family("InverseGamma", _floats("shape", "scale"), "Float", shadowable=True),
        Family("LogNormal", _floats("mu", "sigma"), "Float", shadowable=True),
        Family("Laplace", _floats("location", "scale"), "Float", shadowable=True),
        Family("Cauchy", _floats("location", "scale"), "Float", shadowable=True),
        Family(
            "MultivariateGaussian",
            {"mean": "[Float]", "covariance": "[[Float]]"},
            "[Float]",
            shadowable=True,
        ),
    )
}


def family_code(name: str) -> Global:
    """The library's record of functions for the family."""
    snake_name = re.sub(r"(?<=.)(?=[A-Z])", "_", name).lower()
    return Global(f"internal/distributions/{snake_name}.mc", "family")
