"""What differs between two databases of one model, and which groundings that touches."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from pslpy.arrays import Ints
from pslpy.data.keys import find_rows, row_keys
from pslpy.grounding.columns import fold_columns
from pslpy.grounding.computed import counts_unlisted
from pslpy.grounding.conditions import matches
from pslpy.grounding.database import Database, Listed
from pslpy.grounding.folding import Folded, fold
from pslpy.grounding.grounder import Part, is_live, part_of
from pslpy.grounding.joins import whole_join
from pslpy.grounding.sums import has_sum, sum_groundings
from pslpy.grounding.tables import Relation, projected

# If more atoms than both of these change, grounding a rule afresh costs less than mending it.
_FEW_ATOMS, _SMALL_SHARE = 2000, 0.05


class Change(NamedTuple):
    """Of one predicate."""

    atoms: Ints  # (arity, atoms): added, removed, or with another value or role
    reshaped: bool  # whether any were added or removed


def find_changes(old: Database, new: Database) -> dict[str, Change]:
    changes = {
        key: _change(old.atoms[key].listed, atoms.listed)
        for key, atoms in new.atoms.items()
        if atoms.listed is not old.atoms[key].listed
    }
    return {key: change for key, change in changes.items() if change.atoms.shape[1]}


def _change(old: Listed, new: Listed) -> Change:
    if old.arguments is new.arguments or not (len(old.values) or len(new.values)):
        differs = (old.target != new.target) | ((old.values != new.values) & ~new.target)
        return Change(new.arguments.compress(differs, axis=1), False)
    # Both lists are sorted, so a stable sort merges them in one pass, and pairs the common atoms.
    keys = np.concatenate(row_keys(old.arguments, new.arguments))
    order = np.argsort(keys, kind="stable")
    paired = np.diff(keys.take(order)) == 0
    lone = order[~(np.r_[paired, False] | np.r_[False, paired])]
    common = np.ones(len(keys), bool)
    common[lone] = False
    in_old, in_new = np.split(common, [len(old.values)])
    target = new.target[in_new]
    differs = old.target[in_old] != target
    differs |= (old.values[in_old] != new.values[in_new]) & ~target
    changed = ~in_new
    changed[in_new] = differs
    atoms = [old.arguments.compress(~in_old, axis=1), new.arguments.compress(changed, axis=1)]
    return Change(np.concatenate(atoms, axis=1), len(lone) > 0)


def touched(
    old: Database, new: Database, changes: Mapping[str, Change], index: int
) -> list[Relation] | None:
    """Relations of which every changed grounding of a rule matches one; None for all of them."""
    rule = new.model.rules[index]
    atoms = rule.atoms
    reopened = any(old.atoms[a.predicate].open != new.atoms[a.predicate].open for a in atoms)
    if reopened or rule != old.model.rules[index]:
        return None
    pins = []
    for atom in atoms if is_live(new, rule) else ():
        if (change := changes.get(atom.predicate)) is None:
            continue
        many = max(_FEW_ATOMS, _SMALL_SHARE * len(new.atoms[atom.predicate].table))
        if change.atoms.shape[1] > many or (change.reshaped and counts_unlisted(new, rule, atom)):
            return None
        pin = projected(change.atoms, new.relation(atom).slots, rule.variables)
        if len(pin.table):
            pins.append(pin)
    return pins if all(pin.slots for pin in pins) else None


def parts_within(database: Database, index: int, pins: list[Relation]) -> Iterator[Part]:
    """The groundings that match any of `pins` and can be violated, each once."""
    rule = database.model.rules[index]
    for at, pin in enumerate(pins):
        for folded, substitution in _folded_within(database, index, pin):
            named = dict(zip(rule.variables, substitution, strict=True))
            for table, slots in pins[:at]:
                values = np.stack([named[str(slot)].take(folded.rows) for slot in slots])
                kept = np.flatnonzero(find_rows(table.arguments, values) < 0)
                folded = Folded(folded.block.take(kept), folded.rows[kept])
            if folded.block.size and (rule.hard or folded.block.variables.shape[1]):
                yield part_of(folded, [named[name] for name in rule.per])


def _folded_within(
    database: Database, index: int, pin: Relation
) -> Iterator[tuple[Folded, list[Ints]]]:
    rule = database.model.rules[index]
    if has_sum(rule):
        for groundings in sum_groundings(database, rule, [pin], totals=True):
            for folded in fold(database, index, groundings):
                yield folded, list(groundings.substitution)
        return
    shared = whole_join(database, index, [pin])
    for found in matches(shared.join, database.store):
        for folded in fold_columns(database, shared, found):
            yield folded, found.substitution
