"""What tells overflow from a mistake in a model. `docs/distributions.md` has the rules.

`passes/overflow_risks.py` finds where overflow can arrive, `passes/excuses.py` notes that on the
checks, and `backend/overflow.py` looks at the numbers once a check has failed.
"""

from enum import Flag, auto
from typing import NamedTuple

from corepl.core.ir import Var
from corepl.errors import Span

# The low bits of a NaN that comes of a mistake, such as the root of a negative number. Arithmetic
# hands a NaN's bits on, and those of inf - inf or 0 * inf are zero.
MISTAKE_BITS = 0x7FF8_0000_0000_0BAD
# The attr of a `log` or the like that is to give that NaN for a negative operand.
MARKS_MISTAKES = "marks mistakes"

# The operands of a statement are numbered from 0. These stand for any of them, and for its weight.
ANY_OPERAND, ITS_WEIGHT = -1, -2
# This stands for the step size at which a solver has given up. Any value is then excused.
ITS_STEP = -3


class Spoilt(Flag):
    """The invalid values that overflow, underflow or an unstable equation may have made."""

    ZERO = auto()
    INFINITE = auto()
    NAN = auto()
    ANYTHING = auto()


class Risks(NamedTuple):
    """Where overflow can arrive. Spans outlast every rewrite, as statements do not."""

    operands: dict[tuple[Span, int], Spoilt]
    partial_functions: set[tuple[Span, str]]  # by op: those whose operand may be negative

    def add(self, other: "Risks") -> None:
        for key, spoilt in other.operands.items():
            self.operands[key] = self.operands.get(key, spoilt) | spoilt
        self.partial_functions.update(other.partial_functions)


class Excuse(NamedTuple):
    """The attr of a `suspect` or `weight` whose run gets weight zero if its operand is `spoilt`.

    The operand is computed from `terms`, and is a multiple of a power of each of `factors`. No
    draw can make those overflow, so if one of them explains the value, that is a mistake.
    """

    spoilt: Spoilt
    terms: tuple[Var, ...]
    factors: tuple[Var, ...]
