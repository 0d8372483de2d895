"""Chooses the order of a join: one table streams past hash tables built on the others."""

from collections.abc import Sequence
from math import sqrt
from typing import NamedTuple

import numpy as np

from pslpy.arrays import Longs
from pslpy.data.keys import row_keys, runs
from pslpy.grounding.tables import Relation, Spread

_BUILD_COST = 3.0  # putting a row in a hash table, against looking one up
_MOST_STARTS = 8
_HUB_SKEW = 4.0  # below this, rows are too alike to gain from orders of their own
_HUB_GAIN = 3.0


class Plan(NamedTuple):
    order: tuple[int, ...]
    rows: float  # estimated, and likelier too high than too low
    cost: float


def plan_join(relations: Sequence[Relation]) -> Plan:
    """The cheapest of the greedy orders that start from the largest and the smallest tables."""
    by_size = sorted(range(len(relations)), key=lambda at: -len(relations[at].table))
    starts = dict.fromkeys(by_size[: _MOST_STARTS - 1] + by_size[-1:])
    return min((_greedy(relations, start) for start in starts), key=lambda plan: plan.cost)


def plan_parts(relations: Sequence[Relation]) -> list[tuple[tuple[Relation, ...], Plan]]:
    """Plans for disjoint parts of the first table's rows: usually one, for all of them.

    Around a hub, every single order of a cyclic join pairs all the hub's neighbours. So each row
    goes on through whichever table it has the fewest matches in, which is optimal for triangles.
    """
    plan = plan_join(relations)
    start, whole = plan.order[0], [(tuple(relations), plan)]
    first = relations[start]
    if len(relations) < 3:
        return whole
    second = relations[plan.order[1]]
    gained = second.variables - first.variables
    rivals = [
        at
        for at in plan.order[1:]
        if relations[at].variables & gained and relations[at].variables & first.variables
    ]
    if len(rivals) < 2 or second.table.spread(_shared(second, first)).skew < _HUB_SKEW:
        return whole
    matches = np.array([_matches(first, relations[at]) for at in rivals])
    if matches[0].sum() < _HUB_GAIN * (matches.min(axis=0).sum() + len(second.table)):
        return whole
    parts, choice = [], matches.argmin(axis=0)
    for number in np.unique(choice):
        rows = np.flatnonzero(choice == number)
        part = Relation(first.table.take(rows), first.slots)
        own = (*relations[:start], part, *relations[start + 1 :])
        parts.append((own, _greedy(own, start, (matches[number, rows].mean(), rivals[number]))))
    return parts


def _shared(relation: Relation, other: Relation) -> tuple[int, ...]:
    return tuple(at for at, slot in enumerate(relation.slots) if slot in other.variables)


def _matches(probing: Relation, built: Relation) -> Longs:
    """For each row of `probing`, the rows of `built` that agree with it on their variables."""
    positions = list(_shared(built, probing))
    own = [probing.slots.index(built.slots[at]) for at in positions]
    return runs(*row_keys(built.table.arguments[positions], probing.table.arguments[own]))[2]


def _greedy(
    relations: Sequence[Relation], start: int, second: tuple[float, int] | None = None
) -> Plan:
    """`second` fixes the step after `start`: its fan-out and its table."""
    order, rows, cost = [start], _fan_out(relations[start], {}), float(len(relations[start].table))
    bound: dict[str, Spread] = {}
    waiting = [at for at in range(len(relations)) if at != start]
    while waiting:
        _bind(relations[order[-1]], bound)
        fan_out, best = second or min((_fan_out(relations[at], bound), at) for at in waiting)
        second = None
        cost += rows + rows * fan_out + _BUILD_COST * len(relations[best].table)
        rows *= fan_out
        order.append(best)
        waiting.remove(best)
    return Plan(tuple(order), rows, cost)


def _bind(relation: Relation, bound: dict[str, Spread]) -> None:
    for position, slot in enumerate(relation.slots):
        if isinstance(slot, str):
            new = relation.table.spread((position,))
            old = bound.get(slot, new)
            bound[slot] = Spread(min(old.groups, new.groups), max(old.skew, new.skew), 0)


def _fan_out(relation: Relation, bound: dict[str, Spread]) -> float:
    """How many rows of `relation` match one row of the join so far."""
    slots = relation.slots
    known = tuple(at for at, slot in enumerate(slots) if isinstance(slot, int) or slot in bound)
    spread = relation.table.spread(known)
    probes = [bound[slot] for slot in slots if isinstance(slot, str) and slot in bound]
    if not probes:
        return len(relation.table) / spread.groups
    # Hubs meet hubs: by Cauchy-Schwarz, skew on both sides multiplies the size by at most this.
    hubs = sqrt(spread.skew * min(probe.skew for probe in probes))
    present = min(1.0, spread.groups / max(probe.groups for probe in probes))
    return present * min(len(relation.table) / spread.groups * hubs, spread.largest)
