"""Chooses the order of a join: one table streams past hash tables built on the others."""

from collections.abc import Sequence
from math import sqrt
from typing import NamedTuple

from pslpy.grounding.tables import Relation, Spread

_BUILD_COST = 3.0  # putting a row in a hash table, against looking one up
_MOST_STARTS = 8


class Plan(NamedTuple):
    order: tuple[int, ...]
    rows: float  # estimated, and likelier too high than too low
    cost: float


def plan_join(relations: Sequence[Relation]) -> Plan:
    """The cheapest of the greedy orders that start from the largest and the smallest tables."""
    by_size = sorted(range(len(relations)), key=lambda at: -len(relations[at].table))
    starts = dict.fromkeys(by_size[: _MOST_STARTS - 1] + by_size[-1:])
    return min((_greedy(relations, start) for start in starts), key=lambda plan: plan.cost)


def _greedy(relations: Sequence[Relation], start: int) -> Plan:
    order, rows, cost = [start], _fan_out(relations[start], {}), float(len(relations[start].table))
    bound: dict[str, Spread] = {}
    waiting = [at for at in range(len(relations)) if at != start]
    while waiting:
        _bind(relations[order[-1]], bound)
        fan_out, best = min((_fan_out(relations[at], bound), at) for at in waiting)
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
