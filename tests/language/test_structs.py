"""The library's structs lie alike for compiled code and for Python."""

import re

import numpy as np
import pytest

import corepl
from corepl.core.structs import is_struct, size_of, struct
from corepl.paths import STDLIB
from corepl.runtime.native import Fields
from corepl.runtime.tables import blank_traces, table_at

import one_pass

HEADER = """include "internal/inference/orders.mc"
include "internal/inference/trace.mc"
external place : Int
mexpr
"""


def run_at(address, text):
    (result,) = one_pass.compile_source(HEADER + text).run(1, data={"place": address}).samples
    return result.tolist()


def test_fields_lie_in_order_and_an_inline_struct_takes_its_own_size():
    assert [field.offset for field in struct("Checkpoint").fields.values()] == [0, 8, 16, 24]
    inline = 8 * len(struct("Sampling").fields)
    fields = struct("BatchOrder").fields
    assert (fields["sampling"], fields["count"]) == ((0, "Inline Sampling"), (inline, "Int"))
    size = inline + 8 * (len(fields) - 1)
    text = '[sizeOf "BatchOrder", sizeOf "Bool", fieldAddress (structAt "BatchOrder" 0) "count"]'
    assert run_at(0, text) == [size, 8, inline]
    assert size_of("BatchOrder") == size


def test_every_declaration_is_known_once_and_has_fields_of_known_types():
    """Layouts go by name alone, whichever file a struct is declared in."""
    texts = (re.sub("--.*", "", file.read_text("utf-8")) for file in STDLIB.rglob("*.mc"))
    names = [name for text in texts for name in re.findall(r"(\w+)\s*=\s*Struct\s*\{", text)]
    assert "Context" in names and len(set(names)) == len(names)
    for name in names:
        for field in struct(name).fields.values():
            held = field.type.removeprefix("Inline ").removeprefix("Array ")
            assert held in ("Int", "Float", "Bool") or is_struct(held), (name, field)


def test_each_side_reads_what_the_other_wrote():
    order = Fields.new("FilterOrder", particles=-7, threshold=0.25, isAlive=True, diedAt=5)
    text = """let order : FilterOrder = structAt "FilterOrder" place in
    let before = (order.particles, order.threshold, order.isAlive) in
    order.particles := order.particles * 3; order.logZ := order.threshold - 2.0;
    order.isAlive := false;
    (before, (order.particles, order.logZ, order.isAlive))"""
    assert run_at(order.address, text) == ((-7, 0.25, True), (-21, -1.75, False))
    assert (order["particles"], order.real("logZ"), order["isAlive"]) == (-21, -1.75, 0)
    assert (order.real("threshold"), order.real("ess"), order["diedAt"]) == (0.25, 0, 5)


def test_inline_structs_and_arrays_of_numbers():
    numbers = np.arange(6.0)
    order = Fields.new("BatchOrder", count=3, leastPriors=numbers.ctypes.data)
    text = """let order : BatchOrder = structAt "BatchOrder" place in
    order.sampling.kept := 9;
    let later = itemsFrom order.leastPriors 2 in
    times order.count (lam i. addAt later i (at later (i + 1)));
    order.leastPriors := later;
    [address order.sampling, address order.leastPriors]"""
    assert run_at(order.address, text) == [order.address, numbers.ctypes.data + 16]
    assert numbers.tolist() == [0, 1, 5, 7, 9, 5]
    assert Fields("Sampling", order.address)["kept"] == 9 and order["count"] == 3


def test_an_array_holds_its_structs_inline():
    memory = np.zeros(3 * size_of("Checkpoint"), np.uint8)
    text = """let history : Array Checkpoint = arrayAt "Checkpoint" place in
    times 3 (lam i. (at history i).place := i + 1; (at history i).increment := int2float i / 2.0);
    (at history 2).place"""
    assert run_at(memory.ctypes.data, text) == 3
    rows = table_at("Checkpoint", memory.ctypes.data, 3).tolist()
    assert rows == [(1, 0, 0, 0), (2, 0, 0.5, 0), (3, 0, 1, 0)]


def test_a_table_of_traces_is_as_the_library_has_them():
    traces = blank_traces(2, 3)
    traces["choices"]["logDensity"][1, 2] = -4.5
    text = """let second = traceAt (place + bytesForChoices 3) in
    second.logPrior := (choiceAt second 2).logDensity;
    bytesForChoices 3"""
    assert run_at(traces.ctypes.data, text) == traces.itemsize
    assert traces["logPrior"].tolist() == [0, -4.5]


def test_a_struct_is_shared_wherever_it_is_passed():
    cursors = np.array([[1, 6], [100, 0]])
    text = """let cursors : Array Cursor = arrayAt "Cursor" place in
    let first = at cursors 0 in
    recursive let double = lam cursor : Cursor. lam left.
      if left == 0 then () else cursor.next := 2 * cursor.next; double cursor (left - 1) in
    let before = first.next in
    let chosen = if first.limit > 0 then first else at cursors 1 in
    iter (lam cursor. double cursor first.limit) (make first.limit chosen);
    [before, first.next, (at cursors 1).next]"""
    assert run_at(cursors.ctypes.data, text) == [1, 2**36, 100]


def test_a_null_struct_is_told_from_another():
    model = Fields.new("Model")
    text = """let model : Model = structAt "Model" place in
    let wasNull = isNull model.state in
    model.state := structAt "Descriptor" (place + 16);
    model.state.words := 1;
    [wasNull, isNull model.state, model.hasEffects]"""
    assert run_at(model.address, text) == [True, False, True]
    assert model["state"] == model.address + 16


@pytest.mark.parametrize(
    ("text", "message"),
    [("cursor.next := 1.0", "Float"), ("cursor.nxet", "nxet"), ("cursor := 1", "modref")],
)
def test_misuse_is_refused_at_its_line(text, message):
    with pytest.raises(corepl.CompileError, match=message) as caught:
        corepl.compile_source(f'{HEADER}let cursor : Cursor = structAt "Cursor" place in\n{text}')
    assert caught.value.place.line == HEADER.count("\n") + 2
