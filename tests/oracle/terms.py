"""A small syntax tree that prints as CorePPL."""

from typing import Any, NamedTuple

DECLARATIONS = """\
type Tree
con Leaf : Int -> Tree
con Fork : {left : Tree, mark : Float, right : Tree} -> Tree
type Shape
con Dot : () -> Shape
con Line : (Float, Int) -> Shape
con Ring : [Int] -> Shape
"""
DATA = {
    "zero": ("Int", 0),
    "two": ("Int", 2),
    "half": ("Float", 0.5),
    "yes": ("Bool", True),
    "fewStates": ("[Int]", [1, 0, 1]),
    "manyStates": ("[Int]", [int(i * i % 7 < 3) for i in range(36)]),
    "fewReals": ("[Float]", [0.75, -0.5, 1.25]),
    "manyReals": ("[Float]", [(i * i % 11 - 4) / 8 for i in range(20)]),
    "manyFlags": ("[Bool]", [i % 3 == 0 for i in range(35)]),
}


class Term(NamedTuple):
    """`type` is set where the term could be swapped for any other of that type."""

    op: str
    attr: Any = None
    args: tuple = ()
    type: Any = None


def term(value):
    """A string stands for a name, and a number for itself."""
    if isinstance(value, Term):
        return value
    if isinstance(value, list):
        return node("sequence", None, *value)
    return Term("name" if isinstance(value, str) else "literal", value)


def node(op, attr, *args):
    return Term(op, attr, tuple(map(term, args)))


def call(*parts):
    return node("apply", None, *parts)


def lam(*parts):
    *names, body = parts
    for name in reversed(names):
        body = node("lambda", name, body)
    return body


def let(name, value, body):
    return node("let", name, value, body)


def recursive(functions, body):
    return node("recursive", tuple(functions), *functions.values(), body)


def branch(test, then, otherwise):
    return node("if", None, test, then, otherwise)


def record(fields):
    return node("record", tuple(fields), *fields.values())


def pair(*items):
    return record({str(index): item for index, item in enumerate(items)})


def project(subject, label):
    return node("project", label, subject)


def match(subject, pattern, then, otherwise):
    """Patterns are names, "_", numbers, and tuples as `show_pattern` reads them."""
    return node("match", pattern, subject, then, otherwise)


def inferred(method, model):
    """A draw from what `infer` makes of the body `model`, weighted by its Z if it has one.

    For any number of particles this means the same as `model`, but that its writes are lost.
    """
    return node("inferred", method, model)


NOTHING, NEVER, RESAMPLE = pair(), Term("never"), Term("resample")


def _fields(labels, texts):
    if labels and labels == tuple(map(str, range(len(labels)))):
        return f"({', '.join(texts)}{',' * (len(texts) == 1)})"
    return "{" + ", ".join(f"{a} = {b}" for a, b in zip(labels, texts, strict=True)) + "}"


def show_pattern(pattern):
    match pattern:
        case ("con", name, inner):
            return f"({name} {show_pattern(inner)})"
        case ("record", labels, parts):
            return _fields(labels, list(map(show_pattern, parts)))
        case ("items", parts):
            return f"[{', '.join(map(show_pattern, parts))}]"
        case ("ends", front, middle, back):
            ends = [show_pattern(("items", parts)) for parts in (front, back)]
            return f"({ends[0]} ++ {middle} ++ {ends[1]})"
        case ("!", inner):
            return f"(!{show_pattern(inner)})"
        case (operator, left, right):
            return f"({show_pattern(left)} {operator} {show_pattern(right)})"
    return str(pattern).lower() if isinstance(pattern, bool) else str(pattern)


def show(tree, margin="\n"):
    op, attr, args, _ = tree
    if op == "let":
        return f"let {attr} = {_inner(args[0], margin)} in{margin}{show(args[1], margin)}"
    texts = [_inner(arg, margin) for arg in args]
    match op:
        case "literal":
            return repr(attr).lower()
        case "name":
            return attr
        case "apply":
            return " ".join(texts)
        case "lambda":
            return f"lam {attr}. {texts[0]}"
        case "recursive":
            bindings = (
                f"let {name} = {show(f, margin)}" for name, f in zip(attr, args[:-1], strict=True)
            )
            return f"recursive {margin.join(bindings)} in{margin}{texts[-1]}"
        case "if":
            return "if {} then {} else {}".format(*texts)
        case "match":
            return f"match {texts[0]} with {show_pattern(attr)} then {texts[1]} else {texts[2]}"
        case "record":
            return _fields(attr, texts)
        case "update":
            return f"{{{texts[0]} with {attr} = {texts[1]}}}"
        case "project":
            return f"{texts[0]}.{attr}"
        case "sequence":
            return f"[{', '.join(texts)}]"
        case "construct":
            return f"{attr} {texts[0]}"
        case "cancel":
            return "cancel (observe {} {})".format(*texts)
        case "inferred":
            return (
                f"let posterior = infer ({attr}) (lam. {texts[0]}) in{margin}"
                "let logZ = distEmpiricalNormConst posterior in "
                "(if isNaN logZ then () else weight logZ); assume posterior"
            )
    return op


def subterms(tree):
    yield tree
    for arg in tree.args:
        yield from subterms(arg)


def _inner(tree, margin):
    if tree.op in ("let", "recursive"):
        return f"({margin}  {show(tree, margin + '  ')})"
    bare = tree.op in ("literal", "name", "record", "sequence", "update")
    return show(tree, margin) if bare else f"({show(tree, margin)})"


def source(tree):
    externals = "".join(f"external {name} : {type_}\n" for name, (type_, _) in DATA.items())
    return f"{DECLARATIONS}{externals}mexpr\n{show(tree)}\n"
