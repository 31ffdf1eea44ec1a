"""The parts of `gradients.py`, which compares three implementations of NUTS.

Each `with_SYSTEM` module has `sample(case, data, plan)`, which compiles the case's model afresh,
runs its chains one after another, and gives `Chains`. All work in float64.
"""
