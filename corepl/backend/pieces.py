"""A piece of a program: one LLVM module, which is compiled and cached by itself.

The first piece has the model and its data. Each of the others exports one function, chosen by
`splitting.py`. Whatever that needs of the model (addresses of constants and of other pieces,
numbers of source lines) it reads from a table, `@links`, that is filled when it is loaded. So its
text is the same in every model that uses the function at the same types.
"""

import itertools
import re
from collections.abc import Hashable

from corepl.core.ir import Function
from corepl.runtime.bundle import ENTRY, LINKS, Link

_COMMON_METADATA = (
    '!{!"corepl"}',
    '!{!"branch_weights", i32 1, i32 100000}',
    '!{!"llvm.loop.vectorize.width", i32 1}',
    '!{!"llvm.loop.unroll.disable"}',
    '!{!"llvm.loop.interleave.count", i32 1}',
    '!{!"llvm.loop.unroll.count", i32 2}',
    '!{!"llvm.loop.vectorize.predicate.enable", i1 true}',
)


class Piece:
    """`root` is the group of functions that it exports; the model's piece has none."""

    def __init__(self, number: int, root: list[Function] | None = None) -> None:
        self.number, self.root = number, root
        self.definitions: list[str] = []
        self.declarations: dict[str, None] = {}
        self.links: list[Link] = []
        self.unwritten: list[tuple[list[Function], bool]] = [(root, False)] if root else []
        self._names = {(root[0], False): f"@{ENTRY}"} if root else {}
        self._numbers = itertools.count()
        self._address_slots: dict[Link, int] = {}
        self._metadata = list(_COMMON_METADATA)
        self._regions: dict[Hashable, int] = {}

    def name(self, group: list[Function], in_lanes: bool) -> str:
        """The name of this piece's copy of a group, which is then due to be written."""
        if (group[0], in_lanes) not in self._names:
            name = re.sub(r"[^A-Za-z]", "", group[0].name) or "f"  # for profilers
            self._names[group[0], in_lanes] = f"@{name}.{next(self._numbers)}"
            self.unwritten.append((group, in_lanes))
        return self._names[group[0], in_lanes]

    def forget_lanes(self) -> None:
        """In the next model, other words of the same function may vary."""
        self._names = {key: name for key, name in self._names.items() if not key[1]}

    def slot(self, link: Link) -> str:
        """A pointer to the word of the table that will hold this."""
        index = len(self.links)
        # Numbers do not share slots, as two that happened to be equal would change the text.
        if link.piece is not None:
            index = self._address_slots.setdefault(link, index)
        if index == len(self.links):
            self.links.append(link)
        return f"ptr getelementptr (i64, ptr @{LINKS}, i64 {index})"

    def region(self, name: Hashable) -> str:
        """Marks an access as one that cannot alias those of other regions."""
        if name is None:
            return ""
        if name not in self._regions:
            node = len(self._metadata)
            self._metadata += [f'!{{!"r{node}", !0, i64 0}}', f"!{{!{node}, !{node}, i64 0}}"]
            self._regions[name] = node + 1
        return f", !tbaa !{self._regions[name]}"

    def plain_loop(self, in_pairs: bool = False) -> str:
        """Marks a loop as not worth vectorising, nor unrolling further than `in_pairs` says."""
        node = len(self._metadata)
        self._metadata.append(f"distinct !{{!{node}, !2, !{5 if in_pairs else 3}, !4}}")
        return f", !llvm.loop !{node}"

    def masked_loop(self) -> str:
        """Marks a loop as one whose last few steps are worth a masked vector."""
        node = len(self._metadata)
        self._metadata.append(f"distinct !{{!{node}, !6}}")
        return f", !llvm.loop !{node}"

    def text(self) -> str:
        table = f"@{LINKS} = dso_local global [{len(self.links)} x i64] zeroinitializer, align 8"
        metadata = [f"!{index} = {node}" for index, node in enumerate(self._metadata)]
        tables = [table] if self.links else []
        return "\n".join(["", *tables, *self.definitions, *self.declarations, *metadata])
