"""Prints Core, open or closed, as CorePPL that compiles again with the same meaning."""

from corepl.core.pretty.statements import pretty

__all__ = ["pretty"]
