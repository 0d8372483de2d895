"""Chooses groundings by rule, atom or violation, as arrays. No text is made here."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pslpy.arrays import Flags, Floats, Ints, Longs
from pslpy.data.keys import find_rows, group_rows, ranges, row_order, sort_keys
from pslpy.grounding.folding import Groundings, fold
from pslpy.grounding.names import atom_tables
from pslpy.grounding.provenance import find_groundings, groundings_on
from pslpy.grounding.tabled import Tabled, tables_of
from pslpy.reporting.answer import Answer, distance, largest, passes
from pslpy.reporting.forces import Slopes, plain_slopes

_MOST_WRITTEN_OUT = 10**7  # groundings of a rule that search keeps as a table


@dataclass(frozen=True, eq=False)
class Selection:
    """Groundings of any rules. Each has a run of entries, in the order of its rule's terms."""

    rules: Ints
    weights: Floats
    distances: Floats
    slopes: Floats
    constants: Floats  # d, less all its entries
    substitution: Ints  # (variables, rows), padded to the most that any rule has
    widths: Longs  # the entries of each row
    atoms: Ints  # (entries,)
    coefficients: Floats  # (entries,)

    def __len__(self) -> int:
        return len(self.rules)

    @cached_property
    def starts(self) -> Longs:
        return np.cumsum(self.widths) - self.widths

    @cached_property
    def rows(self) -> Longs:
        """The row of each entry."""
        return np.repeat(np.arange(len(self)), self.widths)

    def take(self, rows: Longs) -> "Selection":
        if len(rows) == len(self) and (rows[1:] > rows[:-1]).all():
            return self
        entries = ranges(self.starts.take(rows), self.widths.take(rows))
        by_row = [array.take(rows, axis=-1) for array in self._arrays()[:-2]]
        return Selection(*[*by_row, self.atoms.take(entries), self.coefficients.take(entries)])

    def _arrays(self) -> list[np.ndarray]:
        return [getattr(self, name) for name in self.__match_args__]


def select(
    answer: Answer,
    *,
    rule: int | None = None,
    atoms: Ints | None = None,
    violated: bool | None = None,
    limit: int | None = None,
    ranked: bool = True,
) -> Selection:
    """The groundings that pass every filter; if solved and `ranked`, the most violated first."""
    solved = answer.duals is not None
    counts = answer.program.counts
    rules = [at for at, count in enumerate(counts) if count and rule in (None, at)]
    if solved and atoms is None and limit is not None and limit < sum(counts[at] for at in rules):
        near = answer.by_part(_near_worst, rules, violated, limit)
        rules = sorted({at for own, _ in near for at in own})
        atoms = np.concatenate([own for _, own in near])
    elif atoms is None and (solved or limit is None):
        _refuse_vast_tables(answer, rules)
    on_targets = atoms is not None and bool((atoms < len(answer.values)).all())
    slopes = Slopes(answer, atoms if on_targets else None) if answer.duals else None
    parts, size = [_nothing(answer)], 0
    for index, groundings, wanted in _candidates(answer, rules, atoms):
        parts.append(_chosen(answer, index, groundings, wanted, violated, slopes))
        size += len(parts[-1])
        if not solved and limit is not None and size >= limit:
            break
    arrays = zip(*(part._arrays() for part in parts), strict=True)
    whole = Selection(*(np.concatenate(column, axis=-1) for column in arrays))
    order = np.argsort(-whole.distances, kind="stable") if solved and ranked else np.arange(size)
    return whole.take(order[:limit])


def _refuse_vast_tables(answer: Answer, rules: Sequence[int]) -> None:
    for at in tables_of(answer.program).keys() & rules:
        if (count := answer.program.counts[at]) > _MOST_WRITTEN_OUT:
            raise answer.program.rules[at].span.error(
                f"this rule has {count:,} groundings; at most {_MOST_WRITTEN_OUT:,} are listed",
                "ask for those of an atom or of another rule, or give a limit",
            )


def _near_worst(
    answer: Answer, rules: Sequence[int], violated: bool | None, limit: int
) -> tuple[list[int], Ints]:
    """The rules of the most violated groundings, and a variable of each, to find them by."""
    worst, among = answer.worst(rules, violated, limit), set(rules)
    _, owners, variables = worst[:, largest(worst[0], limit)].astype(np.int32)
    near, atoms = set(owners.tolist()), [variables]
    distances = np.sort(worst[0])[::-1][:limit]
    for at, tabled in tables_of(answer.program).items():
        floor = distances[-1] if 0 < limit <= len(distances) else -1.0
        if at in among and limit:
            own, more = _worst_in_table(answer, tabled, violated, limit, floor)
            distances = np.sort(np.r_[distances, own])[::-1][:limit]
            near, atoms = near | ({at} if any(map(len, more)) else set()), [*atoms, *more]
    return sorted(near), np.concatenate(atoms)


def _worst_in_table(
    answer: Answer, tabled: Tabled, violated: bool | None, limit: int, floor: float
) -> tuple[Floats, list[Ints]]:
    """The largest distances above `floor`, and targets that the groundings with them hold."""
    broken = tabled.violated(answer.atom_values)
    observed = np.array(
        [a.groups.observed[g] for a, g in zip(tabled.axes, tabled.row_groups, strict=True)]
    )
    counts = np.r_[broken, (tabled.allowed.sum() - broken) * ~observed.any(axis=0)]
    distances = np.r_[tabled.distances, np.zeros(len(broken))]
    # Beside an observed label, the satisfied groundings are not counted, so those rows come last.
    filled = np.r_[broken, tabled.allowed.sum() - broken] > 0
    places = np.flatnonzero(filled & passes(distances, violated) & (distances > floor))
    places = places[np.lexsort((counts[places] == 0, -distances[places]))]
    places = places[: np.searchsorted(np.cumsum(counts[places]), limit) + 1]
    false, atoms = tabled.false_literals(answer.atom_values), []
    for at, axis in enumerate(tabled.axes):
        own = places[observed.argmin(axis=0)[places % len(broken)] == at]
        groups = tabled.row_groups[at, own % len(broken)]
        atoms.append(axis.groups.ids[groups][false[at][groups] | (own >= len(broken))[:, None]])
    return np.repeat(distances[places], np.minimum(counts[places], limit))[:limit], atoms


def _candidates(
    answer: Answer, rules: Sequence[int], atoms: Ints | None
) -> Iterator[tuple[int, Groundings, Flags]]:
    database = answer.database
    tables = None if atoms is None else atom_tables(database, atoms)
    for index in rules:
        if tables is None:
            for groundings in find_groundings(database, index):
                yield index, groundings, np.ones(len(groundings), bool)
        elif tables:
            yield from ((index, *found) for found in groundings_on(database, index, tables))


def _nothing(answer: Answer) -> Selection:
    ints, floats = np.empty(0, np.int32), np.empty(0)
    substitution = np.empty((answer.most_variables, 0), np.int32)
    widths = np.empty(0, np.int64)
    return Selection(ints, floats, floats, floats, floats, substitution, widths, ints, floats)


def _chosen(
    answer: Answer,
    index: int,
    groundings: Groundings,
    wanted: Flags,
    violated: bool | None,
    slopes: Slopes | None,
) -> Selection:
    """Those of `wanted` that are potentials of the program, by their constants."""
    rule, size = answer.program.rules[index], len(groundings)
    weights, distances, own_slopes = np.zeros((3, size))
    kept = np.zeros(size, bool)
    for block, rows in fold(answer.database, index, groundings):
        if not block.variables.shape[1]:
            continue
        distances[rows] = distance(rule, block.linear(answer.values))
        passed = np.flatnonzero(wanted[rows] & passes(distances[rows], violated))
        if not len(passed):
            continue
        if len(passed) < len(rows):
            block, rows = block.take(passed), rows[passed]
        if rule.per:
            keys = groundings.substitution[[rule.variables.index(name) for name in rule.per]]
            slots = find_rows(answer.program.keys[index], keys.take(rows, axis=1))
            block = block._replace(slots=slots.astype(np.int32))
        kept[rows], weights[rows] = True, block.weights(answer.weights)
        if answer.found:  # a 0/1 answer has no slopes, so give what the grounding costs
            own_slopes[rows] = (
                0 if rule.hard else weights[rows] * distances[rows] ** (1 + rule.squared)
            )
        else:
            own_slopes[rows] = slopes.of(block) if slopes else plain_slopes(answer, block)[0]
    substitution = np.zeros((answer.most_variables, size), np.int32)
    substitution[: len(rule.variables)] = groundings.substitution
    entries = sort_keys(groundings.rows)[0]
    every = Selection(
        np.full(size, index, np.int32),
        weights,
        distances,
        own_slopes,
        groundings.constants,
        substitution,
        np.bincount(groundings.rows, minlength=size),
        groundings.atoms.take(entries),
        groundings.coefficients.take(entries),
    )
    order = row_order(groundings.substitution)
    return every.take(order[kept[order]])


def forces_on(answer: Answer, selection: Selection, variables: Ints) -> tuple[Ints, Longs, Floats]:
    """For each of `variables` in each grounding that holds it: the variable, row and force."""
    entries = np.flatnonzero(np.isin(selection.atoms, variables))
    pairs, pair = group_rows(np.stack([selection.atoms[entries], selection.rows[entries]]))
    factors = np.bincount(pair, selection.coefficients[entries], pairs.shape[1])
    rows = pairs[1].astype(np.int64)
    if answer.found:
        from pslpy.reporting.flips import flip_forces

        terms = selection.coefficients * answer.atom_values[selection.atoms]
        linear = selection.constants + np.bincount(selection.rows, terms, len(selection))
        lines = selection.rules[rows], selection.weights[rows], linear[rows], factors
        return pairs[0], rows, flip_forces(answer, pairs[0], *lines)
    return pairs[0], rows, 0.0 - selection.slopes[rows] * factors
