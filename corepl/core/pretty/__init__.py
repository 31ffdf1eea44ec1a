"""Prints Core, open or closed, as CorePPL that compiles again with the same meaning.

Two things have no spelling here: that draws in included files are made once for all particles,
which gets a comment, and data holding a variant that the program uses at two different types.
"""

from corepl.core.pretty.statements import pretty

__all__ = ["pretty"]
