"""Packages that only some features need."""

from importlib import import_module
from typing import Any

from corepl.errors import CoreplError


class MissingExtra(CoreplError):
    """An optional package is not installed."""


def require(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise MissingExtra(f"{error}. Install it with: pip install 'corepl[{extra}]'") from None
