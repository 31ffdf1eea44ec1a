"""Simple and Lazy Propagation, run natively on scopes alone.

Nothing here touches a probability. It decides which potentials make up each message and lists the
products and sums that they call for, so the memory that a query needs is known before it starts,
a step that two messages share is listed once, and a step that no answer needs is never run.

The potentials "at hand" are those from which the current message is being built.
"""

import numpy as np

from corepl.networks.native import native, native_entry, native_inline
from corepl.networks.records import NONE, ONE, Layout, Order, Records, Schedule

# Past this many potentials in a message, the factors with equal scopes are multiplied together.
# Otherwise a class variable with n observed features would pass on n potentials n times.
_LONG_MESSAGE = 12
# Far beyond any memory: planning further would only take long.
_HOPELESS_ENTRIES = 2.0**44


class OutOfRoom(Exception):
    """Raised when the schedule's arrays are too short."""


class Hopeless(Exception):
    """Raised when the latest potential is too large ever to be stored."""


@native_entry
def schedule_query(plan: Schedule, layout: Layout, order: Order, posteriors: bool) -> None:
    """Sends every message inward and, for `posteriors`, outward, and finds each posterior."""
    cliques = layout.cliques
    _restrict_tables(plan, layout)
    for step in range(len(cliques) * (2 if posteriors else 1)):
        inward = step < len(cliques)
        clique = step if inward else 2 * len(cliques) - 1 - step
        sender = clique if inward else cliques[clique].parent
        if sender == NONE:
            continue
        message = 2 * clique + (not inward)
        _take_clique(plan, layout, sender, message ^ 1)
        separator = layout.members[cliques[clique].first : cliques[clique].last]
        for variable in separator:
            plan.variables[variable].kept = True
        _reduce(plan, order)
        _send(plan, message)
        for variable in separator:
            plan.variables[variable].kept = False
        if inward:
            _sum_to_constants(plan)
        _clear(plan)
    if posteriors:
        _choose_homes(plan, layout)
        for variable in range(len(plan.variables)):
            if plan.variables[variable].state == NONE:
                _find_posterior(plan, layout, order, variable)


@native_inline
def _axes(plan: Schedule, potential: int) -> Records:
    return plan.axes[plan.potentials[potential].first : plan.potentials[potential].last]


@native
def _open_potential(plan: Schedule) -> int:
    """Starts a potential after the last one. It counts only once `potentials` is raised."""
    counts = plan.counts[0]
    if counts.potentials == len(plan.potentials) or counts.axes + len(plan.domain_graph) > len(
        plan.axes
    ):
        raise OutOfRoom
    new = plan.potentials[counts.potentials]
    new.first = new.last = counts.axes
    new.entries = 1.0
    new.table = NONE
    return int(counts.potentials)


@native
def _add_axis(plan: Schedule, potential: int, variable: int, head: bool) -> None:
    new = plan.potentials[potential]
    plan.axes[new.last].variable = variable
    plan.axes[new.last].head = head
    new.last += 1
    new.entries *= plan.variables[variable].states


@native
def _close_potential(plan: Schedule) -> None:
    counts = plan.counts[0]
    new = plan.potentials[counts.potentials]
    counts.axes = new.last
    counts.potentials += 1
    if new.entries > _HOPELESS_ENTRIES:
        raise Hopeless


@native
def _add_constant(plan: Schedule, potential: int) -> None:
    plan.constants[plan.counts[0].constants] = potential
    plan.counts[0].constants += 1


@native
def _restrict_tables(plan: Schedule, layout: Layout) -> None:
    _open_potential(plan)
    _close_potential(plan)
    for index, table in enumerate(layout.tables):
        potential = _open_potential(plan)
        new = plan.potentials[potential]
        new.table = index
        for member in range(table.first, table.last):
            variable = layout.members[member]
            if plan.variables[variable].state == NONE:
                head = table.conditional and member == table.last - 1
                _add_axis(plan, potential, variable, head)
                new.conditional = head
        _close_potential(plan)
        if new.first == new.last:
            _add_constant(plan, potential)


@native
def _take(plan: Schedule, potential: int) -> None:
    plan.at_hand[plan.counts[0].at_hand] = potential
    plan.counts[0].at_hand += 1
    for axis in _axes(plan, potential):
        plan.variables[axis.variable].uses += 1


@native
def _drop(plan: Schedule, position: int) -> int:
    """Removes a potential from those at hand; the last one moves into the gap."""
    potential = plan.at_hand[position]
    plan.counts[0].at_hand -= 1
    plan.at_hand[position] = plan.at_hand[plan.counts[0].at_hand]
    for axis in _axes(plan, potential):
        plan.variables[axis.variable].uses -= 1
    return int(potential)


@native
def _clear(plan: Schedule) -> None:
    for position in range(plan.counts[0].at_hand - 1, -1, -1):
        _drop(plan, position)


@native
def _take_message(plan: Schedule, message: int) -> None:
    for index in range(plan.messages[message].first, plan.messages[message].last):
        _take(plan, plan.sent[index])


@native
def _take_clique(plan: Schedule, layout: Layout, clique: int, left_out: int) -> None:
    """Takes a clique's own potentials, and every message to it but one."""
    node = layout.cliques[clique]
    for table in range(node.first_table, node.last_table):
        if len(_axes(plan, table + 1)):
            _take(plan, table + 1)
    if 2 * clique + 1 != left_out:
        _take_message(plan, 2 * clique + 1)
    child = node.first_child
    while child != NONE:
        if 2 * child != left_out:
            _take_message(plan, 2 * child)
        child = layout.cliques[child].next_sibling


@native
def _reduce(plan: Schedule, order: Order) -> None:
    """Leaves each potential at hand either wholly within the kept variables or wholly outside."""
    _drop_barren(plan)
    if order.lazy:
        _mark_reached(plan)
    while True:
        variable = _least_fill(plan) if order.lazy else _one_in_one_out(plan, order)
        if variable == NONE:
            return
        _eliminate(plan, variable)


@native
def _drop_barren(plan: Schedule) -> None:
    before = NONE
    while before != plan.counts[0].at_hand:
        before = plan.counts[0].at_hand
        for position in range(before - 1, -1, -1):
            barren = plan.potentials[plan.at_hand[position]].conditional
            for axis in _axes(plan, plan.at_hand[position]):
                variable = plan.variables[axis.variable]
                if axis.head and (variable.kept or variable.uses > 1):
                    barren = False
            if barren:
                _drop(plan, position)


@native
def _one_in_one_out(plan: Schedule, order: Order) -> int:
    """Simple Propagation's choice: an outside variable of a potential that has one inside too."""
    chosen, least_key = NONE, np.inf
    for position in range(plan.counts[0].at_hand):
        any_inside, outside, key = False, NONE, 1.0
        for axis in _axes(plan, plan.at_hand[position]):
            variable = plan.variables[axis.variable]
            if variable.kept:
                any_inside = True
            elif outside == NONE or variable.uses < plan.variables[outside].uses:
                outside = axis.variable
            if variable.kept or not order.in_separator:
                key = key * variable.states if order.by_size else key + 1
        if any_inside and outside != NONE and order.sign * key < least_key:
            chosen, least_key = outside, order.sign * key
    return chosen


@native
def _mark_reached(plan: Schedule) -> None:
    """Marks the variables that are connected to the kept ones.

    Observed variables are in no scope, so what evidence separates is simply not connected.
    """
    at_hand = plan.at_hand[: plan.counts[0].at_hand]
    for potential in at_hand:
        for axis in _axes(plan, potential):
            plan.variables[axis.variable].reached = plan.variables[axis.variable].kept
    growing = True
    while growing:
        growing = False
        for potential in at_hand:
            axes, reached = _axes(plan, potential), 0
            for axis in axes:
                reached += plan.variables[axis.variable].reached
            if 0 < reached < len(axes):
                growing = True
                for axis in axes:
                    plan.variables[axis.variable].reached = True


@native
def _new_mark(plan: Schedule) -> int:
    plan.counts[0].marks += 1
    return int(plan.counts[0].marks)


@native
def _build_domain_graph(plan: Schedule) -> int:
    """Lists the graph's variables in `domain_nodes`, and returns their number."""
    mark, width = _new_mark(plan), 0
    for position in range(plan.counts[0].at_hand):
        axes = _axes(plan, plan.at_hand[position])
        for axis in axes:
            variable = plan.variables[axis.variable]
            if variable.mark != mark:
                variable.mark, variable.slot = mark, width
                plan.domain_nodes[width] = axis.variable
                width += 1
                for other in range(width):
                    plan.domain_graph[variable.slot, other] = False
                    plan.domain_graph[other, variable.slot] = False
        for axis in axes:
            row = plan.domain_graph[plan.variables[axis.variable].slot]
            for other_axis in axes:
                row[plan.variables[other_axis.variable].slot] = True
    return width


@native
def _least_fill(plan: Schedule) -> int:
    """Lazy Propagation's choice: the least weight of fill-in edges, and then the smallest table."""
    nodes, edges = plan.domain_nodes[: _build_domain_graph(plan)], plan.domain_graph
    chosen, least = NONE, (np.inf, np.inf)
    for slot, node in enumerate(nodes):
        if plan.variables[node].kept or not plan.variables[node].reached:
            continue
        fill, entries = 0.0, 1.0
        for first in range(len(nodes)):
            if edges[slot, first]:
                states = plan.variables[nodes[first]].states
                entries *= states
                for second in range(first):
                    if edges[slot, second] and not edges[first, second]:
                        fill += states * plan.variables[nodes[second]].states
        if (fill, entries) < least:
            chosen, least = node, (fill, entries)
    return chosen


@native
def _eliminate(plan: Schedule, variable: int) -> None:
    """Multiplies the potentials that mention the variable, small ones first, down to one.

    Each product sums out every outside variable that nothing else mentions, so the last one takes
    this variable too.
    """
    for position in range(plan.counts[0].at_hand - 1, -1, -1):
        mentions = private = False
        for axis in _axes(plan, plan.at_hand[position]):
            other = plan.variables[axis.variable]
            mentions |= axis.variable == variable
            private |= other.uses == 1 and not other.kept
        if mentions and private:
            _take(plan, _multiply(plan, int(ONE), _drop(plan, position)))
    while plan.variables[variable].uses > 1:
        smallest = _drop(plan, _closest(plan, variable, int(ONE)))
        partner = _drop(plan, _closest(plan, variable, smallest))
        _take(plan, _multiply(plan, smallest, partner))


@native
def _mark_scope(plan: Schedule, potential: int) -> int:
    mark = _new_mark(plan)
    for axis in _axes(plan, potential):
        plan.variables[axis.variable].mark = mark
    return mark


@native
def _closest(plan: Schedule, variable: int, potential: int) -> int:
    """The position of the potential on `variable` whose product with the given one is smallest."""
    mark = _mark_scope(plan, potential)
    chosen, least = NONE, (np.inf, np.inf)
    for position in range(plan.counts[0].at_hand):
        mentions, growth = False, 1.0
        for axis in _axes(plan, plan.at_hand[position]):
            mentions |= axis.variable == variable
            if plan.variables[axis.variable].mark != mark:
                growth *= plan.variables[axis.variable].states
        key = growth, plan.potentials[plan.at_hand[position]].entries
        if mentions and key < least:
            chosen, least = position, key
    return chosen


@native
def _multiply(plan: Schedule, left: int, right: int) -> int:
    """The product of two potentials no longer at hand, summed over all that is no longer needed.

    Its axes are the shared variables, then those of the narrower operand, then those of the wider,
    which is the order that the arithmetic expects.
    """
    if (plan.potentials[left].entries, left) > (plan.potentials[right].entries, right):
        left, right = right, left
    product = _open_potential(plan)
    new = plan.potentials[product]
    new.left, new.right = left, right
    new.work = plan.potentials[left].entries
    new.conditional = plan.potentials[right].conditional and (
        left == ONE or plan.potentials[left].conditional
    )
    for axis in _axes(plan, left):
        plan.variables[axis.variable].head = axis.head
    left_only, shared = _mark_scope(plan, left), _new_mark(plan)
    right_only = _new_mark(plan)
    for axis in _axes(plan, right):
        variable = plan.variables[axis.variable]
        if variable.mark == left_only:
            variable.mark, variable.head = shared, variable.head or axis.head
        else:
            variable.mark, variable.head = right_only, axis.head
            new.work *= variable.states
    for operand, group in (right, shared), (left, left_only), (right, right_only):
        for axis in _axes(plan, operand):
            variable = plan.variables[axis.variable]
            if variable.mark == group and (variable.kept or variable.uses > 0):
                _add_axis(plan, product, axis.variable, variable.head and new.conditional)
    return _intern(plan, product)


@native
def _intern(plan: Schedule, product: int) -> int:
    """An equal product that is already scheduled, or else this one."""
    new = plan.potentials[product]
    bucket = plan.potentials[(new.left * 1_000_003 + new.right) % len(plan.potentials)]
    candidate = bucket.bucket
    while candidate != ONE:
        old = plan.potentials[candidate]
        if (old.left, old.right, old.entries) == (new.left, new.right, new.entries) and (
            _same_scope(plan, candidate, product)
        ):
            return int(candidate)
        candidate = old.next_in_bucket
    new.next_in_bucket, bucket.bucket = bucket.bucket, product
    _close_potential(plan)
    return product


@native
def _same_scope(plan: Schedule, first: int, second: int) -> bool:
    mark, axes = _mark_scope(plan, first), _axes(plan, second)
    shared = 0
    for axis in axes:
        shared += plan.variables[axis.variable].mark == mark
    return shared == len(axes) == len(_axes(plan, first))


@native
def _send(plan: Schedule, message: int) -> None:
    """Moves the potentials on the kept variables into the message."""
    counts, sending = plan.counts[0], plan.messages[message]
    if counts.sent + counts.at_hand > len(plan.sent):
        raise OutOfRoom
    is_long = counts.at_hand > _LONG_MESSAGE
    sending.first = counts.sent
    for position in range(counts.at_hand - 1, -1, -1):
        if not plan.variables[_axes(plan, plan.at_hand[position])[0].variable].kept:
            continue
        potential = _drop(plan, position)
        mergeable = is_long and not plan.potentials[potential].conditional
        for index in range(sending.first if mergeable else counts.sent, counts.sent):
            other = plan.sent[index]
            if not plan.potentials[other].conditional and _same_scope(plan, other, potential):
                plan.sent[index] = _multiply(plan, other, potential)
                break
        else:
            plan.sent[counts.sent] = potential
            counts.sent += 1
    sending.last = counts.sent


@native
def _sum_to_constants(plan: Schedule) -> None:
    """Sums out what a message leaves behind, which changes no posterior but is a factor of P(e)."""
    for position in range(plan.counts[0].at_hand):
        for axis in _axes(plan, plan.at_hand[position]):
            plan.variables[axis.variable].reached = True
    variable = _least_fill(plan)
    while variable != NONE:
        _eliminate(plan, variable)
        variable = _least_fill(plan)
    for position in range(plan.counts[0].at_hand):
        _add_constant(plan, plan.at_hand[position])


@native
def _choose_homes(plan: Schedule, layout: Layout) -> None:
    """Chooses for each variable the smallest separator that holds it.

    The two messages across a separator give the joint posterior of its variables.
    """
    for clique, node in enumerate(layout.cliques):
        separator, entries = layout.members[node.first : node.last], 1.0
        for member in separator:
            if plan.variables[member].state == NONE:
                entries *= plan.variables[member].states
        for member in separator:
            variable = plan.variables[member]
            if not 0 < variable.home_entries <= entries:
                variable.home, variable.home_entries = clique, entries


@native
def _find_posterior(plan: Schedule, layout: Layout, order: Order, target: int) -> None:
    variable = plan.variables[target]
    if variable.home_entries:
        _take_message(plan, 2 * variable.home)
        _take_message(plan, 2 * variable.home + 1)
    else:
        _take_clique(plan, layout, variable.home, int(NONE))
    variable.kept = True
    _reduce(plan, order)
    _eliminate(plan, target)
    variable.posterior = plan.at_hand[_closest(plan, target, int(ONE))]
    variable.kept = False
    _clear(plan)
