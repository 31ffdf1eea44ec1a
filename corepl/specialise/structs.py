"""Turns the library's uses of structs and arrays into loads and stores.

A struct or array is a record whose one field holds its address, and whose label gives its type:
"@Team", or "@Array Float". So it is one word at run time, and its type follows it everywhere.
"""

from corepl.core.ir import Var
from corepl.core.structs import is_struct, size_of, struct
from corepl.core.types import RECORD
from corepl.core.values import Node, Value, constant_text, make_record
from corepl.specialise.folding import Folding

ARITIES = {
    **dict.fromkeys(("sizeOf", "address"), 1),
    **dict.fromkeys(("structAt", "arrayAt", "fieldAddress", "at", "itemsFrom"), 2),
    "put": 3,
}
_MARK, _ARRAY, _INLINE = "@", "Array ", "Inline "
_ACCESS = {"Float": ("peekFloat", "pokeFloat"), "Bool": ("peekBool", "pokeBool")}
_WORD_ACCESS = ("peek", "poke")


def struct_name(value: Value) -> str | None:
    """The type of a struct or array, and None for any other value."""
    if type(value) is Node and value.kind == RECORD:
        label = next(iter(value.tag), "")
    elif type(value) is Var and value.type.kind == RECORD:
        label = next(iter(value.type.parts), "")
    else:
        return None
    name = label.removeprefix(_MARK)
    return name if name != label and (name.startswith(_ARRAY) or is_struct(name)) else None


def is_field(value: Value, label: str) -> bool:
    return struct_name(value) not in (None, label.removeprefix(_MARK))


def _pointer(name: str, address: Value) -> Value:
    return make_record({_MARK + name: address})


class Structs:
    def __init__(self, folding: Folding) -> None:
        self._folding = folding

    def read(self, value: Value, label: str) -> Value:
        offset, type_ = struct(struct_name(value) or "").fields[label]
        return self._load(type_, self._address(value), offset)

    def write(self, value: Value, label: str, new: Value) -> None:
        offset, type_ = struct(struct_name(value) or "").fields[label]
        self._store(type_, self._address(value), offset, new)

    def builtin(self, name: str, args: list[Value]) -> Value:
        first = args[0]
        match name:
            case "sizeOf":
                return size_of(constant_text(first) or "")
            case "structAt":
                return _pointer(constant_text(first) or "", args[1])
            case "arrayAt":
                return _pointer(f"{_ARRAY}{constant_text(first)}", args[1])
            case "address":
                return self._address(first)
            case "fieldAddress":
                field = struct(struct_name(first) or "").fields[constant_text(args[1]) or ""]
                return self._folding.primitive("addi", [self._address(first), field.offset])
        item = (struct_name(first) or "").removeprefix(_ARRAY)
        base, offset = (
            self._address(first),
            self._folding.primitive("muli", [args[1], size_of(item)]),
        )
        type_ = _INLINE + item if is_struct(item) else item
        if name == "put":
            return self._store(type_, base, offset, args[2])
        return self._load(type_ if name == "at" else _INLINE + _ARRAY + item, base, offset)

    def _address(self, value: Value) -> Value:
        return self._folding.emitter.project(value, f"{_MARK}{struct_name(value)}")

    def _load(self, type_: str, base: Value, offset: Value) -> Value:
        if type_.startswith(_INLINE):
            address = self._folding.primitive("addi", [base, offset])
            return _pointer(type_.removeprefix(_INLINE), address)
        word = self._folding.primitive(_ACCESS.get(type_, _WORD_ACCESS)[0], [base, offset])
        return word if type_ == "Int" or type_ in _ACCESS else _pointer(type_, word)

    def _store(self, type_: str, base: Value, offset: Value, new: Value) -> Value:
        assert not type_.startswith(_INLINE), "an inline struct is written field by field"
        word = self._address(new) if struct_name(new) else new
        return self._folding.primitive(_ACCESS.get(type_, _WORD_ACCESS)[1], [base, offset, word])
