"""Runs particles that keep in step several to a vector instruction.

A word that can differ between particles becomes a vector; the rest are computed once for all lanes.
Branches and loops on varying values run under a mask. Sequences of varying items are laid out as
[item][lane]. A call that diverges for long runs lane by lane. The whole model is `Declined`, and
runs one particle at a time, if particles can stop at different checkpoints, keep varying data on
the heap across one, grow sequences, or ask Python for anything.
"""

from corepl.backend.lanes.advance import define_advance_in_lanes
from corepl.backend.lanes.forms import Declined, Forms, may_suit_lanes
from corepl.backend.lanes.functions import LaneFunctions

__all__ = ["Declined", "Forms", "LaneFunctions", "define_advance_in_lanes", "may_suit_lanes"]
