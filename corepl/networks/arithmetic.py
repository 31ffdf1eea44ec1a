"""Carries out a schedule: native, vectorised products and sums of tables in one block of memory.

Each potential carries bounds on its positive entries and is rescaled by a power of two when they
drift far from one, so no product can underflow. If a single table comes to span more than float64
can multiply safely, the caller starts again with logarithms, which is slower but always right.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import uint64 as unsigned  # An unsigned index needs no test for wrapping round.

from corepl.networks.document import Floats
from corepl.networks.native import native, native_entry
from corepl.networks.records import NONE, ONE, Integers, Layout, Records, Schedule

SIZE_CLASSES = 256

_CLASSES_PER_DOUBLING = 4
_SAFE_EXPONENT = 480
# Entries of the wider operand that are gathered at a time, to stay in the first-level cache.
_TILE = 256
_NARROWEST_VECTOR = 4


class Workspace(NamedTuple):
    values: Floats  # The network's tables.
    memory: Floats
    row: Floats
    offsets: Records
    logarithmic: bool
    stop: Integers  # Another thread sets its one entry to end the work early.


@native_entry
def allocate(plan: Schedule, wanted: Integers, free: Integers) -> tuple[float, float, int, float]:
    """Gives a place to each potential that the wanted ones need, reusing those of dead ones.

    Returns how long `memory`, `offsets` and `row` must be, and the number of multiplications.
    """
    potentials = plan.potentials[: plan.counts[0].potentials]
    for potential in wanted:
        potentials[potential].last_use = len(potentials)
    for index in range(len(potentials) - 1, ONE, -1):
        step = potentials[index]
        if step.last_use and step.table == NONE:
            for operand in step.left, step.right:
                potentials[operand].last_use = max(potentials[operand].last_use, index)
    end, offsets, largest, most_states, work = 1.0, 0.0, 1.0, 1, 0.0
    for variable in plan.variables:
        most_states = max(most_states, variable.states)
    for index in range(ONE + 1, len(potentials)):
        step = potentials[index]
        if not step.last_use:
            continue
        end = _place(potentials, index, free, end)
        work, largest = work + step.work, max(largest, step.entries)
        if step.table != NONE:
            offsets = max(offsets, step.entries)
            continue
        offsets = max(offsets, _offsets_needed(plan, index))
        for operand in step.left, step.right:
            dead = potentials[operand]
            if dead.last_use == index and operand != ONE:
                dead.next_free, free[dead.size_class] = free[dead.size_class], operand
    row = min(_TILE * most_states, int(largest))
    return end, offsets + row, row, work


@native
def _place(potentials: Records, index: int, free: Integers, end: float) -> float:
    step = potentials[index]
    fitting = math.ceil(_CLASSES_PER_DOUBLING * math.log2(step.entries))
    for size_class in range(fitting, fitting + 2 * _CLASSES_PER_DOUBLING):
        if free[size_class] != ONE:
            dead = potentials[free[size_class]]
            step.start, step.size_class, free[size_class] = dead.start, size_class, dead.next_free
            return end
    step.start, step.size_class = int(end), fitting
    return end + float(math.ceil(2.0 ** (fitting / _CLASSES_PER_DOUBLING)))


@native
def _offsets_needed(plan: Schedule, index: int) -> float:
    """A bound on the total number of offsets in `_contract`, leaving out the tile."""
    step = plan.potentials[index]
    left = plan.potentials[step.left].entries
    summed, right_only = step.work / step.entries, step.work / left
    return float(left + summed + min(right_only, step.entries) / _TILE + 4)


@native_entry
def execute(plan: Schedule, layout: Layout, space: Workspace) -> bool:
    """Computes the potentials, unless it is stopped or one leaves the range of plain arithmetic."""
    space.memory[0] = 0.0 if space.logarithmic else 1.0
    for index in range(ONE + 1, plan.counts[0].potentials):
        step = plan.potentials[index]
        if not step.last_use:
            continue
        if step.table == NONE:
            _contract(plan, space, index)
        else:
            _restrict(plan, layout, space, index)
        if space.stop[0] or not (space.logarithmic or _keep_in_range(plan, space, index)):
            return False
    return True


@native_entry
def read_out(
    plan: Schedule, space: Workspace, wanted: Integers, shares: Floats, log_totals: Floats
) -> None:
    """Writes the potentials end to end, each divided by its total, and the logs of the totals."""
    end = 0
    for position, index in enumerate(wanted):
        step = plan.potentials[index]
        own = shares[end : end + int(step.entries)]
        end += len(own)
        largest, total = -np.inf, 0.0
        for entry in range(len(own)):
            own[entry] = space.memory[step.start + entry]
            largest = max(largest, own[entry])
        for entry in range(len(own)):
            if space.logarithmic:
                own[entry] = math.exp(own[entry] - largest) if largest > -np.inf else 0.0
            total += own[entry]
        for entry in range(len(own)):
            own[entry] /= total
        log_scale = largest if space.logarithmic else step.scale * math.log(2.0)
        log_totals[position] = math.log(total) + log_scale


@native
def _keep_in_range(plan: Schedule, space: Workspace, index: int) -> bool:
    step = plan.potentials[index]
    if step.low > -_SAFE_EXPONENT and step.high < _SAFE_EXPONENT:
        return True
    entries = space.memory[step.start : step.start + int(step.entries)]
    least, largest = np.inf, 0.0
    for entry in entries:
        least = min(least, entry if entry > 0 else np.inf)
        largest = max(largest, entry)
    if largest == 0:
        step.low = step.high = 0.0
        return True
    low, high = math.log2(least), math.log2(largest)
    shift = int((low + high) / 2)
    if high - low > 2 * _SAFE_EXPONENT or abs(shift) > 2 * _SAFE_EXPONENT:
        return False
    factor = 2.0 ** float(-shift)
    for entry in range(len(entries)):
        entries[entry] *= factor
    step.low, step.high, step.scale = low - shift, high - shift, step.scale + shift
    return True


@native
def _extend(
    offsets: Records, length: int, states: int, left_stride: int, right_stride: int
) -> None:
    """Adds a slower axis to the first `length` offsets."""
    for state in range(1, states):
        for index in range(length):
            new = offsets[unsigned(state * length + index)]
            new.left = offsets[index].left + state * left_stride
            new.right = offsets[index].right + state * right_stride


@native
def _restrict(plan: Schedule, layout: Layout, space: Workspace, index: int) -> None:
    step = plan.potentials[index]
    table = layout.tables[step.table]
    step.low, step.high, step.scale = table.low, table.high, 0
    # The trailing unobserved axes lie together, and are copied as one block.
    start, stride, block, blocks = table.start, 1, 1, 1
    space.offsets[0].left = 0
    for member in range(table.last - 1, table.first - 1, -1):
        variable = plan.variables[layout.members[member]]
        if variable.state != NONE:
            start += variable.state * stride
        elif block == stride:
            block *= variable.states
        else:
            _extend(space.offsets, blocks, variable.states, stride, stride)
            blocks *= variable.states
        stride *= variable.states
    for number in range(blocks):
        source, target = start + space.offsets[number].left, step.start + number * block
        for entry in range(block):
            value = space.values[unsigned(source + entry)]
            space.memory[unsigned(target + entry)] = math.log(value) if space.logarithmic else value


@native
def _list_offsets(plan: Schedule, axes: Records, group: int, limit: float, offsets: Records) -> int:
    """Where each combination of states of the group's variables lies in the two operands.

    It uses up variables, fastest first, until it has `limit` offsets, and returns how many it has.
    """
    offsets[0].left = offsets[0].right = 0
    length = 1
    for position in range(len(axes) - 1, -1, -1):
        variable = plan.variables[axes[position].variable]
        if variable.slot == group and length < limit:
            variable.slot = NONE
            _extend(offsets, length, variable.states, variable.left_stride, variable.right_stride)
            length *= variable.states
    return length


_SUMMED, _SHARED, _LEFT_ONLY, _RIGHT_ONLY = range(4)


@native
def _group_variables(plan: Schedule, left: Records, right: Records, product: Records) -> None:
    for axis in right:
        plan.variables[axis.variable].left_stride = 0
    stride = 1
    for position in range(len(left) - 1, -1, -1):
        variable = plan.variables[left[position].variable]
        variable.left_stride, variable.right_stride, variable.slot = stride, 0, _SUMMED
        stride *= variable.states
    stride = 1
    for position in range(len(right) - 1, -1, -1):
        variable = plan.variables[right[position].variable]
        variable.right_stride, variable.slot = stride, _SUMMED
        stride *= variable.states
    for axis in product:
        variable = plan.variables[axis.variable]
        if variable.left_stride == 0:
            variable.slot = _RIGHT_ONLY
        else:
            variable.slot = _SHARED if variable.right_stride else _LEFT_ONLY


@native
def _contract(plan: Schedule, space: Workspace, index: int) -> None:
    """Computes one potential, as a batch of matrix products.

    That is, product[shared, left only, right only] = sum of left * right.

    Every summed variable is in the right operand.
    """
    step = plan.potentials[index]
    left, right = plan.potentials[step.left], plan.potentials[step.right]
    axes, right_axes = plan.axes[step.first : step.last], plan.axes[right.first : right.last]
    _group_variables(plan, plan.axes[left.first : left.last], right_axes, axes)
    room = space.offsets
    summed = room[: _list_offsets(plan, right_axes, int(_SUMMED), np.inf, room)]
    room = room[len(summed) :]
    shared = room[: _list_offsets(plan, axes, int(_SHARED), np.inf, room)]
    room = room[len(shared) :]
    rows = room[: _list_offsets(plan, axes, int(_LEFT_ONLY), np.inf, room)]
    room = room[len(rows) :]
    tile = room[: _list_offsets(plan, axes, int(_RIGHT_ONLY), float(_TILE), room)]
    room = room[len(tile) :]
    tiles = room[: _list_offsets(plan, axes, int(_RIGHT_ONLY), np.inf, room)]

    step.low, step.scale = left.low + right.low, left.scale + right.scale
    step.high = left.high + right.high + math.log2(len(summed))
    pitch = len(tiles) * len(tile)
    for number, tile_start in enumerate(tiles):
        for batch in range(len(shared)):
            if space.stop[0]:
                return
            block = _Block(
                left.start + shared[batch].left,
                right.start + shared[batch].right + tile_start.right,
                step.start + batch * len(rows) * pitch + number * len(tile),
                pitch,
            )
            if space.logarithmic:
                _add_logarithms(space.memory, space.stop, block, rows, tile, summed)
            elif len(tile) < _NARROWEST_VECTOR:
                _add_entries(space.memory, block, rows, tile, summed)
            else:
                _add_rows(space.memory, space.row, space.stop, block, rows, tile, summed)


class _Block(NamedTuple):
    """Where one matrix product starts in memory, and the distance between its result's rows."""

    left: int
    right: int
    product: int
    pitch: int


@native
def _add_rows(
    memory: Floats,
    gathered: Floats,
    stop: Integers,
    block: _Block,
    rows: Records,
    tile: Records,
    summed: Records,
) -> None:
    """Adds multiples of the right operand's rows, skipping the zeros that fill real networks."""
    for row in range(len(rows)):
        target = block.product + row * block.pitch
        for column in range(len(tile)):
            memory[unsigned(target + column)] = 0.0
    for term in range(len(summed)):
        if stop[0]:
            return
        source, is_gathered = block.right + summed[term].right, False
        for row in range(len(rows)):
            factor = memory[unsigned(block.left + summed[term].left + rows[row].left)]
            if factor == 0:
                continue
            if not is_gathered:
                for column in range(len(tile)):
                    gathered[column] = memory[unsigned(source + tile[column].right)]
                is_gathered = True
            target = block.product + row * block.pitch
            for column in range(len(tile)):
                memory[unsigned(target + column)] += factor * gathered[column]


@native
def _add_entries(
    memory: Floats, block: _Block, rows: Records, tile: Records, summed: Records
) -> None:
    for row in range(len(rows)):
        for column in range(len(tile)):
            left, right, total = block.left + rows[row].left, block.right + tile[column].right, 0.0
            for term in range(len(summed)):
                factor = memory[unsigned(left + summed[term].left)]
                total += factor * memory[unsigned(right + summed[term].right)]
            memory[unsigned(block.product + row * block.pitch + column)] = total


@native
def _add_logarithms(
    memory: Floats, stop: Integers, block: _Block, rows: Records, tile: Records, summed: Records
) -> None:
    for row in range(len(rows)):
        for column in range(len(tile)):
            if stop[0]:
                return
            left, right = block.left + rows[row].left, block.right + tile[column].right
            largest, total = -np.inf, 0.0
            for term in range(len(summed)):
                value = memory[left + summed[term].left] + memory[right + summed[term].right]
                if value > largest:
                    largest, total = value, total * math.exp(largest - value) + 1
                elif value > -np.inf:
                    total += math.exp(value - largest)
            memory[block.product + row * block.pitch + column] = largest + math.log(total)
