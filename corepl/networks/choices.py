"""The ways to propagate, by the names that users give them."""

ALGORITHMS = ("simple", "lazy")

# Which "one in, one out" potential Simple Propagation takes next: the one with the fewest (inc) or
# most (dec) variables, or states (size), counted over its scope (x) or within the separator (in-s).
HEURISTICS = (
    "arbitrary",
    "inc-x",
    "dec-x",
    "inc-in-s",
    "dec-in-s",
    "inc-x-size",
    "dec-x-size",
    "inc-in-s-size",
    "dec-in-s-size",
)
