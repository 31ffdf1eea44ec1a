"""Packages that only some features need."""

from importlib import import_module
from typing import Any

from corepl.errors import CoreplError


class MissingExtra(CoreplError):
    """An optional package is not installed, or is too old."""

    @classmethod
    def of(cls, extra: str, problem: object) -> "MissingExtra":
        return cls(f"{problem}. In your clone of corepl, run: pip install '.[{extra}]'")


def require(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise MissingExtra.of(extra, error) from None
