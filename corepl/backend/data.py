"""Constants and type descriptors, as one block of words that is relocated when loaded."""

from array import array
from collections.abc import Sequence
from typing import NamedTuple

from corepl.backend.layout import Layouts
from corepl.core.abi import ABI, WORD, float_bits
from corepl.core.ir import Char
from corepl.core.types import BUFFER, ITEM, RECORD, REF, SEQUENCE, VARIANT, Type
from corepl.core.values import Node, Value
from corepl.runtime.bundle import DATA

_ESCAPES = [f"\\{byte:02X}" for byte in range(256)]


class Address(NamedTuple):
    """The address of a word in the block of constants."""

    word: int


Word = int | Address


class Data:
    def __init__(self, layouts: Layouts) -> None:
        self._layouts = layouts
        # The first word will be the position of the list of addresses.
        self._words = array("q", [0])
        self._addresses: list[int] = []
        self._objects: dict[tuple[Node, Type], Address] = {}
        self._descriptors: dict[tuple[Type, bool], Address] = {}

    def reserve(self, count: int) -> Address:
        self._words.frombytes(bytes(WORD * count))
        return Address(len(self._words) - count)

    def fill(self, start: Address, words: Sequence[Word]) -> Address:
        for index, word in enumerate(words, start.word):
            if isinstance(word, Address):
                self._addresses.append(index)
                word = WORD * word.word
            self._words[index] = word
        return start

    def add(self, words: Sequence[Word]) -> Address:
        return self.fill(self.reserve(len(words)), words)

    def c_string(self, text: str) -> Address:
        encoded = text.encode()
        return self.add(array("q", encoded + bytes(WORD - len(encoded) % WORD)))

    def definition(self) -> str:
        self._words[0] = len(self._words)
        content = (self._words + array("q", [len(self._addresses), *self._addresses])).tobytes()
        text = "".join([_ESCAPES[byte] for byte in content])
        return f'@{DATA} = dso_local global [{len(content)} x i8] c"{text}", align 64'

    # Constants

    def constant(self, value: Value, type_: Type) -> list[Word]:
        if type(value) is float:
            return [float_bits(value)]
        if type(value) is Char:
            return [ord(value)]
        if isinstance(value, int):
            return [int(value)]
        assert type(value) is Node
        layouts, type_ = self._layouts, type_.find()
        if value.kind == RECORD:
            fields = zip(value.tag, value.parts, strict=True)
            return [w for label, part in fields for w in self.constant(part, type_.parts[label])]
        if value.kind == SEQUENCE:
            return [self._object(value, type_), 0, len(value.parts)] if value.parts else [0, 0, 0]
        return (
            [self._object(value, type_)] if layouts.is_boxed(type_) else self._union(value, type_)
        )

    def _union(self, value: Node, variant: Type) -> list[Word]:
        payload = self.constant(value.parts[0], variant.parts[value.tag])
        words = [self._layouts.tag(variant, value.tag), *payload]
        return words + [0] * (len(self._layouts.union_words(variant)) - len(words))

    def _object(self, value: Node, type_: Type) -> Address:
        if (value, type_) not in self._objects:
            if value.kind == SEQUENCE:
                count, item = len(value.parts), type_.parts[ITEM]
                words: list[Word] = [0, count, 0, count, 0, 0]
                for part in value.parts:
                    words += self.constant(part, item)
            else:
                words = [0, *self._union(value, type_)]
            self._objects[value, type_] = self.add(words)
        return self._objects[value, type_]

    # Descriptors, by which the driver copies values; see `core/abi.py`

    def descriptor(self, type_: Type, in_box: bool = False) -> Address:
        layouts, type_ = self._layouts, type_.find()
        if (type_, in_box) not in self._descriptors:
            slots = [("union", 0, type_)] if in_box else self._slots(type_, 0)
            start = self._descriptors[type_, in_box] = self.reserve(3 + 4 * len(slots))
            size = len(layouts.union_words(type_) if in_box else layouts.words(type_))
            words: list[Word] = [size, layouts.reaches_cell(type_), len(slots)]
            for kind, offset, inner in slots:
                target = self._target(kind, inner)
                words += [ABI[f"slot.{kind}"], WORD * offset, target, layouts.reaches_cell(inner)]
            self.fill(start, words)
        return self._descriptors[type_, in_box]

    def _slots(self, type_: Type, offset: int) -> list[tuple[str, int, Type]]:
        layouts = self._layouts
        if not layouts.has_pointers(type_):
            return []
        if type_.kind == RECORD:
            return [
                slot
                for label, field in layouts.fields(type_)
                for slot in self._slots(field, offset + layouts.field_range(type_, label).start)
            ]
        if type_.kind in (SEQUENCE, BUFFER):
            return [("buffer", offset, type_)]
        if type_.kind == REF or layouts.is_boxed(type_):
            return [("box", offset, type_)]
        if len(type_.parts) == 1:
            return self._slots(next(iter(type_.parts.values())), offset + 1)
        return [("union", offset, type_)]

    def _target(self, kind: str, type_: Type) -> Address:
        if kind == "union":
            return self.add([self.descriptor(type_.parts[c]) for c in self._layouts.tags(type_)])
        if type_.kind == VARIANT:
            return self.descriptor(type_, in_box=True)
        return self.descriptor(type_.parts[ITEM])
