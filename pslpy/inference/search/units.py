"""Decides which atoms move together, so that no move breaks a `one` group or a structure."""

from typing import NamedTuple

import numpy as np

from pslpy.arrays import Flags, Ints
from pslpy.grounding.program import Block
from pslpy.grounding.tabled import TabledProgram, exclusive_rule
from pslpy.inference.search.forms import CHOICE, ITEM, NODE, SET
from pslpy.language.model import Rule


class Grouping(NamedTuple):
    leaders: Ints  # by variable: the lowest variable of its unit
    kinds: Ints  # by variable: the kind of its unit
    blocks: list[Block]  # without the hard groundings that the units keep by themselves


def group_variables(program: TabledProgram) -> Grouping:
    database, model = program.database, program.database.model
    leaders = np.arange(program.variable_count, dtype=np.int32)
    kinds = np.full(program.variable_count, SET, np.int32)
    taken = np.zeros(program.variable_count, bool)

    for key, atoms in database.atoms.items():
        structure = model.predicates[key].structure
        if structure and structure.name == "partition":
            own = atoms.span
            leaders[own] = own.start + np.searchsorted(atoms.targets[0], atoms.targets[0])
            kinds[own], taken[own] = ITEM, True

    needed = {  # these rules must become units, whatever other rules overlap them
        exclusive_rule(model, key, predicate.one)
        for key, predicate in model.predicates.items()
        if predicate.structure and predicate.one is not None
    }
    grids = {axis.groups for tabled in program.tabled.values() for axis in tabled.axes}
    for groups in grids:
        if groups.exclusive:
            needed.add(exclusive_rule(model, groups.key, groups.position))
        else:
            ids = groups.ids[~groups.observed]
            leaders[ids], taken[ids] = ids[:, :1], True

    blocks = list(program.blocks)
    for at in sorted(range(len(blocks)), key=lambda at: blocks[at].rule not in needed):
        block, rule = blocks[at], program.rules[blocks[at].rule]
        if rule.hard and rule.equality:
            chosen = _exactly_one(block, rule, taken)
            ids = block.variables[chosen]
            in_tree = rule.implied and model.predicates[rule.terms[0].atom.predicate].structure
            leaders[ids], taken[ids] = ids.min(axis=1, keepdims=True), True
            kinds[ids] = NODE if in_tree else CHOICE
            blocks[at] = block.take(np.flatnonzero(~chosen))
    return Grouping(leaders, kinds, [block for block in blocks if block.size])


def wants_one(block: Block, rule: Rule) -> Flags:
    """By row: whether it is a hard equality that asks for exactly one true atom."""
    if not (rule.hard and rule.equality):
        return np.zeros(block.size, bool)
    return (block.coefficients == -block.constants[:, None]).all(axis=1)


def _exactly_one(block: Block, rule: Rule, taken: Flags) -> Flags:
    """Those rows, among atoms that nothing else has claimed."""
    chosen = wants_one(block, rule) & ~taken[block.variables].any(axis=1)
    rows = np.flatnonzero(chosen)
    first = np.full(len(taken), block.size)
    np.minimum.at(first, block.variables[rows], rows[:, None])
    return (first[block.variables] == np.arange(block.size)[:, None]).all(axis=1)
