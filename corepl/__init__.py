"""A compiler for the probabilistic language CorePPL.

>>> model = corepl.compile("nile.mc")
>>> model.run(particles=10_000, seed=1, data={"flows": flows}).log_z
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from corepl import errors
from corepl.errors import CompileError, CoreplError, DataError, Interrupted, ModelFault
from corepl.version import __version__ as __version__

if TYPE_CHECKING:
    from corepl.api.comparing import compare
    from corepl.api.compiling import check, compile, compile_source, emit, explain, load
    from corepl.api.model import Model
    from corepl.networks import read_network
    from corepl.results.comparison import Comparison
    from corepl.results.result import Result
    from corepl.runtime.decode import Variant

__all__ = [
    "Comparison",
    "CompileError",
    "CoreplError",
    "DataError",
    "Interrupted",
    "Model",
    "ModelFault",
    "Result",
    "Variant",
    "check",
    "compare",
    "compile",
    "compile_source",
    "emit",
    "explain",
    "load",
    "read_network",
]

# Each name is imported on first use, so that a command loads only what it needs.
_HOMES = {
    "Comparison": "results.comparison",
    "Model": "api.model",
    "Result": "results.result",
    "Variant": "runtime.decode",
    "compare": "api.comparing",
    "read_network": "networks",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in __all__:
            raise AttributeError(f"module 'corepl' has no attribute {name!r}")
        errors.refuse_windows()
        return getattr(import_module("corepl." + _HOMES.get(name, "api.compiling")), name)

    def __dir__() -> list[str]:
        return __all__
