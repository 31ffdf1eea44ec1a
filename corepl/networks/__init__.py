"""Exact inference by join trees on discrete networks read from files."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from corepl.networks.network import Answer, Network, read_network

__all__ = ["Answer", "Network", "read_network"]


def __getattr__(name: str) -> object:
    """Imports late, so that the command line can list `choices` without NumPy or Lark."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from corepl.networks import network

    return getattr(network, name)
