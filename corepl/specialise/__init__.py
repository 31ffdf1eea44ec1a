"""The partial evaluator that turns open Core into closed Core.

    let twice = lam f. lam x. f (f x) in        let a = addf y 1.0 in
    twice (addf 1.0) y                     =>   addf a 1.0

Calls are inlined, and what is known of records, constructors, closures and short sequences is kept
out of the program. A recursive function is copied for each outside caller and each function
argument. Where a function really is data, it becomes a variant.
"""

from corepl.specialise.evaluator import specialise

__all__ = ["specialise"]
