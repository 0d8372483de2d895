"""Brings a ground program up to date with its data, grounding only what the changes touch."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pslpy.arrays import Floats, Ints
from pslpy.data.keys import find_rows, group_rows
from pslpy.grounding.changes import find_changes, parts_within, touched
from pslpy.grounding.database import Database
from pslpy.grounding.grounder import Part, bytes_needed, ground, shelver
from pslpy.grounding.limits import Allowance
from pslpy.grounding.mending import Held, including, without
from pslpy.grounding.program import Block, GroundProgram
from pslpy.grounding.tables import Relation

_NO_KEYS = np.empty((0, 0), np.int32)


class Reground(NamedTuple):
    program: GroundProgram
    duals: tuple[Floats, ...]  # by block: those of the rows that survived, and 0 for new rows
    moved: Ints | None  # each old variable's new number, or -1; None if the targets are the same
    disturbed: Ints | None  # the variables whose groundings changed; None if it may be any


class _Rule(NamedTuple):
    """The groundings of one rule, the broken ones included."""

    held: list[Held]
    keys: Ints | None  # of a `per` rule
    disturbed: tuple[Ints, ...] = ()


def reground(old: GroundProgram, new: Database, duals: Sequence[Floats] | None) -> Reground:
    """The program that `ground(new)` would give, apart from the order of its rows."""
    changes, moved = find_changes(old.database, new), _moved(old.database, new)
    mended: dict[int, _Rule] = {}
    allowance = Allowance(new.store.resources, spills=True)
    for index, own in enumerate(_by_rule(old, duals)):
        pins = touched(old.database, new, changes, index)
        if pins is not None and (rule := _mend(old, new, index, own, pins, moved, allowance)):
            mended[index] = rule
    rules = [mended.get(index) for index in range(len(old.rules))]
    fresh = _by_rule(ground(new, skip=mended), None) if None in rules else []
    done = [rule or fresh[index] for index, rule in enumerate(rules)]
    held = [part for rule in done for part in rule.held]
    solved = [part for part in held if part.block.variables.shape[1]]
    program = GroundProgram(
        new,
        tuple(part.block for part in solved),
        {index: rule.keys for index, rule in enumerate(done) if rule.keys is not None},
        tuple(block for block, _ in held if not block.variables.shape[1]),
    )
    ids = np.concatenate([np.empty(0, np.int32), *(v for rule in done for v in rule.disturbed)])
    disturbed = None if fresh else np.unique(ids[ids >= 0])
    return Reground(program, tuple(part.duals for part in solved), moved, disturbed)


def _by_rule(program: GroundProgram, duals: Sequence[Floats] | None) -> list[_Rule]:
    rules = [_Rule([], program.keys.get(index)) for index in range(len(program.rules))]
    for at, block in enumerate(program.blocks + program.broken):
        own = duals[at] if duals and at < len(duals) else np.zeros(block.size)
        rules[block.rule].held.append(Held(block, own))
    return rules


def _moved(old: Database, new: Database) -> Ints | None:
    pairs = [(old.atoms[key], atoms) for key, atoms in new.atoms.items()]
    pairs = [(before, after) for before, after in pairs if before.variables or after.variables]
    if all(b.listed is a.listed or np.array_equal(b.targets, a.targets) for b, a in pairs):
        return None
    places = [(find_rows(a.targets, b.targets), a.variables.start) for b, a in pairs]
    moved = [np.where(at < 0, -1, at + first) for at, first in places]
    return np.concatenate(moved, dtype=np.int32)


def _mend(
    old: GroundProgram,
    new: Database,
    index: int,
    own: _Rule,
    pins: list[Relation],
    moved: Ints | None,
    allowance: Allowance,
) -> _Rule | None:
    """None if it has to be ground afresh."""
    added = []
    for part in parts_within(new, index, pins):
        allowance.spend(old.rules[index].span, bytes_needed(part.block))
        added.append(part)
    gone = list(parts_within(old.database, index, pins))
    held, keys = own.held, own.keys
    if keys is not None and (added or gone):
        keys, slots = group_rows(np.concatenate([keys, *(p.keys for p in added + gone)], axis=1))
        held = _reslotted(held, slots)
    kept = without(held, _blocks(gone, keys), old.variable_count)
    if kept is None:
        return None
    lost = [part.block.variables.ravel() for part in gone]
    if moved is not None:
        lost = [moved.take(ids) for ids in lost]
        kept = [Held(b._replace(variables=moved.take(b.variables)), d) for b, d in kept]
    held = including(kept, _blocks(added, keys))
    if keys is not None and gone:
        used = np.zeros(keys.shape[1], bool)
        for block, _ in held:
            used[block.slots] = True
        held, keys = _reslotted(held, np.cumsum(used) - 1), keys.compress(used, axis=1)
    keep, before = shelver(new.store.room), {id(part.block) for part in own.held}
    held = [
        part
        if id(part.block) in before
        else part._replace(block=keep(Part(part.block, _NO_KEYS)).block)
        for part in held
    ]
    return _Rule(held, keys, (*lost, *(part.block.variables.ravel() for part in added)))


def _blocks(parts: list[Part], keys: Ints | None) -> list[Block]:
    if keys is None:
        return [part.block for part in parts]
    return [b._replace(slots=find_rows(keys, own).astype(np.int32)) for b, own in parts]


def _reslotted(held: list[Held], slots: np.ndarray) -> list[Held]:
    slots = slots.astype(np.int32)
    return [Held(block._replace(slots=slots.take(block.slots)), duals) for block, duals in held]
