"""What reading and printing CorePPL must agree on."""

KEYWORDS = frozenset(
    {"if", "then", "else", "true", "false", "match", "with", "utest", "using", "type", "con"}
    | {"let", "recursive", "lam", "in", "end", "mexpr", "include", "never", "external", "switch"}
    | {"case", "all", "_"}
)
UNSUPPORTED_WORDS = {
    **dict.fromkeys(("lang", "syn", "sem", "use"), "belongs to MLang, which is not supported"),
    **dict.fromkeys(("dive", "prerun"), "is a reserved word of Miking that is not supported"),
}
ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "\\": "\\", "'": "'", '"': '"', "?": "?"}

# The intrinsic behind each operator, less the `i` or `f` that the operands' type adds.
COMPARISONS = {"==": "eq", "!=": "neq", "<": "lt", "<=": "leq", ">": "gt", ">=": "geq"}
INTRINSICS = {"+": "add", "-": "sub", "*": "mul", "/": "div", "%": "mod", **COMPARISONS}

_LOOSEST_FIRST = (("||",), ("&&",), COMPARISONS, ("++",), ("+", "-"), ("*", "/", "%"))
PRECEDENCE = {
    operator: level for level, operators in enumerate(_LOOSEST_FIRST) for operator in operators
}
RIGHT_ASSOCIATIVE = ("||", "&&")
