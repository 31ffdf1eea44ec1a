"""Runs a block of particles to their next checkpoint, a vector of them at a time.

Between steps a block's states lie word by word, each word in a column as long as the block. A word
that all particles share is only at the head of its column. Finished states lie one after another.
"""

from corepl.backend.heap import Heap, Value
from corepl.backend.lanes.forms import Declined, is_wide, wide
from corepl.backend.lanes.functions import LaneFunctions
from corepl.backend.lanes.writer import LANE_NUMBERS
from corepl.backend.layout import DOUBLE, INTEGER
from corepl.backend.particles import PAUSED, empty_nursery, export_model, paused_tag
from corepl.backend.statements import MINUS_INFINITY, ZERO
from corepl.backend.support import ARGUMENTS, ENTRY_PARAMETERS
from corepl.backend.writer import Operand, integer, zeros
from corepl.core.abi import LANES, WORD
from corepl.core.ir import Function
from corepl.core.types import ITEM, RECORD, SEQUENCE, Type

_SOURCE, _ANCESTORS, _TARGET, _LOG_WEIGHTS, _COUNT = ARGUMENTS


def define_advance_in_lanes(code: LaneFunctions, step: Function, name: str) -> None:
    _Advance(code, step).write()
    code.out.finish(f"define internal i64 {name}.advance({ENTRY_PARAMETERS}) nounwind")
    export_model(code, step, name, LANES)


class _Advance:
    def __init__(self, code: LaneFunctions, step: Function) -> None:
        self.code, self.out, self.step = code, code.out, step
        self.state = step.body.params[0].type
        self.types = code.word_types(step.body.params)
        self.size = WORD * len(self.types)
        forms, made = code.forms, code.forms.made_by(step)
        kept = [part for case, part in self.state.parts.items() if case.name == PAUSED]
        if (
            forms.varies(step.body.results[0])
            or code.layouts.reaches_cell(self.state)
            or any(inner in made for part in kept for inner in part.reachable())
            or code.result_types(step) != self.types
        ):
            raise Declined

    def write(self) -> None:
        out = self.out
        out.set("weight", ZERO)
        self.source_shift, self.target_shift = out.get("sourceShift"), out.get("targetShift")
        self.in_place = out.binary("icmp eq", _ANCESTORS, 0)
        head = out.variables([_SOURCE])
        with out.when(out.binary("xor", self.in_place, 1)):
            out.assign(head, [self._block_of(out.load(_ANCESTORS, [INTEGER], "ancestors")[0])])
        shared = {
            index: out.load(
                self._column(out.read(head)[0], index, self.source_shift), [word], "states"
            )[0]
            for index, word in enumerate(self.types)
            if not is_wide(word)
        }
        self._copy_if_finished(shared[0])
        groups = out.binary("sdiv", out.binary("add", _COUNT, LANES - 1), LANES)
        with out.counting(groups, plain=True) as group:
            self.code.poll()
            self._group(out.binary("mul", group, LANES), shared)
        out.do("ret i64 0")

    def _copy_if_finished(self, tag: Operand) -> None:
        """Copies the common prefix's state to the whole block, if it has already finished."""
        out = self.out
        alone = out.binary("icmp eq", self.source_shift, 0)
        with out.when(
            out.binary(
                "and", alone, out.binary("icmp ne", tag, paused_tag(out.layouts, self.state))
            )
        ):
            words = out.load(_SOURCE, self.code.layouts.words(self.state), None)
            with out.counting(_COUNT, plain=True) as index:
                out.store(out.pointer(_TARGET, out.binary("mul", index, self.size)), words, None)
            out.stop("ret i64 0")

    def _block_of(self, particle: Operand) -> Operand:
        out = self.out
        first = out.binary(
            "shl", out.binary("lshr", particle, self.source_shift), self.source_shift
        )
        return out.binary("add", out.binary("mul", first, self.size), _SOURCE)

    def _column(self, block: Operand, index: int, shift: Operand) -> Operand:
        return self.out.binary("add", block, self.out.binary("shl", integer(WORD * index), shift))

    def _group(self, first: Operand, shared: dict[int, Operand]) -> None:
        out, code = self.out, self.code
        position = out.binary("mul", first, WORD)
        present = out.binary("icmp slt", LANE_NUMBERS, out.binary("sub", _COUNT, first))
        log_weights = out.pointer(_LOG_WEIGHTS, position)
        (before,) = out.load(log_weights, [wide(DOUBLE)], "weights")
        # Absent particles count as dead, which leaves the mask with nothing to say.
        out.set("laneWeights", out.select(present, before, MINUS_INFINITY))
        with out.masked(out.mask):
            state = code.call(self.step, self._load(position, present, shared), out.mask)
            out.store(log_weights, [out.select(present, out.weights(), before)], "weights")
            living = out.living()
            out.escape_unless(out.any(living))
            paused = out.binary("icmp eq", state[0], paused_tag(out.layouts, self.state))
            count = out.call(INTEGER, "llvm.ctpop.i64", out.bits(living))
            running = out.select(paused, count, integer(0))
            out.set("running", out.binary("add", out.get("running"), running))
            in_columns = out.binary("and", paused, out.binary("icmp ne", self.target_shift, 0))
            with out.when(in_columns):
                for index, word in enumerate(state):
                    column = self._column(_TARGET, index, self.target_shift)
                    out.store(
                        out.pointer(column, position if is_wide(word.type) else 0), [word], "states"
                    )
            with out.when(out.binary("xor", in_columns, 1)):
                self._store_in_rows(first, state, living, paused)
        if code.graph.allocates(self.step.body):
            out.set("top", out.get("nursery"))

    def _load(self, position: Operand, present: Operand, shared: dict[int, Operand]) -> Value:
        out = self.out
        varying = {index: word for index, word in enumerate(self.types) if index not in shared}
        slots = out.slots(list(varying.values()))
        with out.when(self.in_place):
            columns = [
                out.pointer(self._column(_SOURCE, i, self.source_shift), position) for i in varying
            ]
            typed = zip(columns, varying.values(), strict=True)
            out.assign(slots, [out.load(column, [word], "states")[0] for column, word in typed])
        with out.when(out.binary("xor", self.in_place, 1)):
            (chosen,) = out.load(out.pointer(_ANCESTORS, position), [wide(INTEGER)], "ancestors")
            chosen = out.select(present, chosen, integer(0))
            block_size = out.binary("shl", integer(1), self.source_shift)
            place = out.binary("and", chosen, out.binary("sub", block_size, 1))
            heads = out.binary("add", self._block_of(chosen), out.binary("mul", place, WORD))
            pointers = [
                out.cast(self._column(heads, i, self.source_shift), "ptr", "inttoptr")
                for i in varying
            ]
            out.assign(slots, list(map(out.gather, pointers, varying.values())))
        loaded = shared | dict(zip(varying, out.read(slots), strict=True))
        return [loaded[index] for index in range(len(self.types))]

    def _store_in_rows(
        self, first: Operand, state: Value, living: Operand, paused: Operand
    ) -> None:
        out, layouts = self.out, self.code.layouts
        rows = out.pointer(_TARGET, out.binary("mul", first, self.size))
        result = next((p for case, p in self.state.parts.items() if case.name != PAUSED), Type())
        left = out.binary("sub", _COUNT, first)
        count = out.select(out.binary("icmp slt", left, LANES), left, integer(LANES))
        spilled = out.spill(list(map(out.widened, state)))
        with out.counting(count, plain=True) as lane:
            row = out.pointer(rows, out.binary("mul", lane, self.size))
            place = out.pointer(spilled, out.binary("mul", lane, WORD))
            words = [
                out.load(place, [t], None, WORD * LANES * i)[0]
                for i, t in enumerate(layouts.words(self.state))
            ]
            out.store(row, words, None)
            if layouts.has_pointers(result):
                payload = words[1 : 1 + len(layouts.words(result))]
                with out.when(out.binary("xor", paused, 1)):
                    out.store(row, zeros([word.type for word in payload]), None, WORD)
                    with out.when(out.lane(living, lane)):
                        out.store(row, self._one_lane(result, payload, lane), None, WORD)
        if layouts.has_pointers(result):
            empty_nursery(self.code, rows, self.state, count)

    def _one_lane(self, type_: Type, words: Value, lane: Operand) -> Value:
        """A lane's value with the ordinary layout."""
        out, layouts = self.out, self.code.layouts
        if not self.code.forms.reaches_lanes(type_):
            return words
        if type_.kind == RECORD:
            return [
                word
                for label, field in layouts.fields(type_)
                for word in self._one_lane(field, words[layouts.field_range(type_, label)], lane)
            ]
        if type_.kind != SEQUENCE:
            raise Declined
        plain = Heap(out)
        copy = plain.new_sequence(type_, words[2])
        with out.counting(words[2], plain=True) as index:
            item = [out.lane(word, lane) for word in self.code.heap.read(type_, words, index)]
            plain.write(type_, copy, index, self._one_lane(type_.parts[ITEM], item, lane))
        return copy
