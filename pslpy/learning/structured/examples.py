"""Training examples: the truth of each connected component, and the loss of other answers."""

from typing import NamedTuple

import numpy as np

from pslpy.arrays import Flags, Floats, Ints, Longs
from pslpy.data.keys import find_rows, group_rows
from pslpy.errors import PSLError, suggest
from pslpy.grounding.database import Database
from pslpy.inference.search.forms import ITEM, connect
from pslpy.inference.search.landscape import Landscape
from pslpy.inference.search.searcher import NO_INTS, Searcher
from pslpy.inference.search.state import B_CUBED, F1, NO_LOSS, Goal
from pslpy.language.model import CheckedModel, Predicate


class Examples(NamedTuple):
    """Arrays by cell, but for `weights`, which go by component."""

    on: Flags
    labelled: Flags
    costs: Floats  # the part of the loss that decomposes: the cost of each cell being on
    weights: Floats  # 0 leaves an example out
    loss: int = NO_LOSS
    truth: Ints = NO_INTS  # as in Goal
    sizes: Ints = NO_INTS

    def augment(self, goal: Goal) -> Goal:
        """`goal.unary` must already hold `costs`."""
        return goal._replace(loss=self.loss, truth=self.truth, sizes=self.sizes)


def make_examples(
    searcher: Searcher, truth: Floats, loss: str = "hamming", shares: Floats | float = 1.0
) -> Examples:
    """`truth` goes by variable, with NaN for none, and `shares`, the weights, by component."""
    landscape = searcher.landscape
    truth, exclusive = truth[landscape.variables], landscape.exclusive
    known = np.nan_to_num(truth)
    best = searcher.labels(known)[landscape.graph.units.owners]
    on = np.where(exclusive, best == np.arange(len(truth)), known >= 0.5)
    labelled = np.where(exclusive, known[best] > 0, ~np.isnan(truth))
    on &= labelled
    costs = labelled * np.where(on, -1.0, ~exclusive)
    taught = np.bincount(landscape.components, labelled, landscape.component_count) > 0
    weights = taught * np.asarray(shares, float)
    if loss == "f1":
        counted = labelled & ~exclusive & (landscape.kinds != ITEM)
        marks = np.where(counted, on, -1).astype(np.int32)
        return Examples(on, labelled, costs * ~counted, weights, F1, marks)
    if loss == "b_cubed":
        counted = landscape.kinds == ITEM
        if not labelled[counted].all():
            raise PSLError(
                "the loss b_cubed needs the truth of every pair of a partition",
                fix="list only the true pairs, with no values, or use loss=hamming",
            )
        # A slack grows with its example and is squared, so large ones would drown the rest.
        weights = weights / np.diff(landscape.graph.units.spans)
        return Examples(on, labelled, costs * ~counted, weights, B_CUBED, *_entities(landscape))
    return Examples(on, labelled, costs, weights)


def _entities(landscape: Landscape) -> tuple[Ints, Ints]:
    """By unit: its true cluster, and how much of that lies in its component."""
    spans, listings = landscape.graph.units.spans, landscape.program.database.dataset.listings
    entities = np.full(spans[-1], -1, np.int32)
    for key, codes, units in landscape.partitions:
        if (rows := listings[key].truth) is not None:
            true = rows.arguments.compress(rows.values >= 0.5, axis=1)
            known, items = np.unique(np.r_[codes, true.ravel()], return_inverse=True)
            entities[units] = connect(len(known), *np.split(items[len(codes) :], 2))[
                items[: len(codes)]
            ] + (entities.max() + 1)
    components = np.repeat(np.arange(len(spans) - 1, dtype=np.int32), np.diff(spans))
    part = group_rows(np.stack([components, entities]))[1]
    return entities, np.bincount(part)[part].astype(np.int32)


def example_positions(model: CheckedModel, loss: str, example: str | None) -> dict[str, int | None]:
    """For each predicate, the argument that names its atoms' example; None makes them all one."""
    inferred = [p for p in model.predicates.values() if p.role != "observed"]
    if example is None:
        return {p.key: 0 if p.arity > 1 else None for p in inferred if loss == "f1" and _flat(p)}
    positions: dict[str, int | None] = {
        p.key: at
        for p in inferred
        for at, argument in reversed(list(enumerate(p.arguments)))
        if example in (argument.type, argument.name)
    }
    if not positions:
        types = {a.type for p in inferred for a in p.arguments if a.type}
        cause = f"the example {example} is not an argument of any declared target"
        raise PSLError(cause, fix=suggest(example, types) or "declare the targets")
    return positions


def check_loss(model: CheckedModel, loss: str) -> None:
    targets = [p for p in model.predicates.values() if p.role in ("target", None)]
    if loss == "f1" and not any(map(_flat, targets)):
        cause = "the loss f1 needs a target without `one` or a structure"
        raise PSLError(cause, fix="use loss=hamming, or b_cubed for a partition")
    if loss == "b_cubed" and not any(p.structure and p.one is None for p in targets):
        raise PSLError("the loss b_cubed needs a partition", fix="add `structure Same: partition`")


def _flat(predicate: Predicate) -> bool:
    return predicate.one is None and not predicate.structure


def example_names(database: Database, positions: dict[str, int | None]) -> tuple[Longs, Ints]:
    """The variables that belong to a named example, and the code of that name."""
    variables, names = [np.empty(0, np.int64)], [np.empty(0, np.int32)]
    for key, at in positions.items():
        atoms = database.atoms[key]
        variables.append(np.arange(atoms.variables.start, atoms.variables.stop))
        whole = np.full(len(atoms.variables), np.iinfo(np.int32).min, np.int32)
        names.append(whole if at is None else atoms.targets[at])
    return np.concatenate(variables), np.concatenate(names)


def ties(variables: Longs, names: Ints) -> tuple[Longs, Longs]:
    """Each variable with the first of its example."""
    _, first, example = np.unique(names, return_index=True, return_inverse=True)
    return variables, variables[first[example]]


def listed_weights(landscape: Landscape, key: str, variables: Longs, names: Ints) -> Floats:
    """By component: the mean, over its named atoms, of the value that `key` gives the name."""
    listed = landscape.program.database.atoms[key].listed
    values = np.append(listed.values, 0.0)[find_rows(listed.arguments, names[None])]
    components, count = landscape.components[landscape.cells[variables]], landscape.component_count
    named = np.bincount(components, minlength=count)
    return np.where(named, np.bincount(components, values, count) / np.maximum(named, 1), 1.0)


def learnable(landscape: Landscape) -> Flags:
    """Which entries of the weight vector a learner may change."""
    program, free = landscape.program, np.zeros(landscape.starts[-1], bool)
    for at, rule in enumerate(program.rules):
        if not (rule.hard or rule.fixed) and program.counts[at]:
            own = free[landscape.starts[at] : landscape.starts[at + 1]]
            own[program.tabled[at].slots[1] if at in program.tabled else slice(None)] = True
    return free
