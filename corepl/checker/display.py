"""Types as a user would write them, and what to say when two differ."""

from corepl.checker import types
from corepl.checker.types import Mismatch, Type
from corepl.syntax import tree

_SHOWN_PARTS = 60
_ABBREVIATIONS = {
    "[Char]": "String",
    "Prune Int": "PruneInt",
    "Prune Bool": "PruneBool",
    "Delay Int": "DelayInt",
    "Delay Float": "DelayFloat",
    "Delay [Float]": "DelaySeqF",
}
_ANYWHERE, _LEFT_OF_ARROW, _ARGUMENT = range(3)


class _Display:
    """Writes the types of one message, naming their variables consistently."""

    def __init__(self) -> None:
        self._names: dict[Type, str] = {}
        self._room = 0

    def whole(self, type: Type) -> str:
        self._room = _SHOWN_PARTS
        return "Int or Float" if type.find().head == types.NUMBER else self._part(type)

    def _part(self, type: Type, position: int = _ANYWHERE) -> str:
        type = type.find()
        self._room -= 1
        if self._room < 0:
            return "..."
        if type.head == types.RECORD or (type.head == types.VARIABLE and type.parts):
            return self._record(type)
        if type.head == types.VARIABLE:
            return self._names.setdefault(type, f"_{chr(ord('a') + len(self._names) % 26)}")
        if type.head == types.NUMBER:
            return "_number"
        if type.head == types.FUNCTION:
            text = f"{self._part(type.parts[0], _LEFT_OF_ARROW)} -> {self._part(type.parts[1])}"
            return text if position == _ANYWHERE else f"({text})"
        if type.head == types.SEQUENCE or (type.name == "Tensor" and len(type.parts) == 1):
            text = f"{type.name}[{self._part(type.parts[0])}]"
            return _ABBREVIATIONS.get(text, text)
        text = " ".join([type.name, *(self._part(part, _ARGUMENT) for part in type.parts.values())])
        enclosed = f"({text})" if type.parts and position == _ARGUMENT else text
        return _ABBREVIATIONS.get(text, enclosed)

    def _record(self, type: Type) -> str:
        labels = list(type.parts)[:_SHOWN_PARTS]
        more = ["..."] * (type.head == types.VARIABLE or len(labels) < len(type.parts))
        positions = [str(index) for index in range(len(labels))]
        if set(labels) == set(positions):
            items = [self._part(type.parts[label]) for label in positions] + more
            return f"({', '.join(items)}{',' * (len(items) == 1)})"
        fields = [f"{label} : {self._part(type.parts[label])}" for label in labels]
        return f"{{{', '.join(fields + more)}}}"


def show(type: Type) -> str:
    return _Display().whole(type)


def mismatch_message(expected: Type, found: Type, why: Mismatch, at: tree.Node, role: str) -> str:
    display = _Display()
    wanted, got = display.whole(expected), display.whole(found)
    advice = str(why) or _advice(expected.find(), found.find(), at)
    if not advice and wanted == got:
        advice = "these are different types with the same name"
    return f"expected {wanted}{role}, found {got}" + (f"; {advice}" if advice else "")


def _advice(expected: Type, found: Type, at: tree.Node) -> str:
    match expected.head, found.head:
        case "Float", "Int":
            if isinstance(at, tree.Literal):
                return f"write {at.value}.0"
            return "convert it with `int2float`"
        case "Int", "Float":
            return "convert it with `roundfi` or `floorfi`, or make both Float"
        case _, "Dist":
            return "to draw from a distribution, write `assume (...)`"
        case _, "Prune":
            return "its value is `pruned x`"
        case _, "Delay":
            return "its value is `delayed x`"
        case _, types.FUNCTION if not isinstance(at, tree.Lambda):
            return "is an argument missing?" if expected.head != types.FUNCTION else ""
    return ""
