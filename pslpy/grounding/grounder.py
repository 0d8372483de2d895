"""Grounds every rule of a model, on all threads, into one program."""

import weakref
from collections.abc import Callable, Collection, Iterator
from functools import partial
from itertools import count
from typing import NamedTuple, TypeVar

import numpy as np

from pslpy.arrays import Ints, is_repeated
from pslpy.data.keys import group_rows
from pslpy.grounding.coefficients import coefficients_of
from pslpy.grounding.columns import fold_columns
from pslpy.grounding.database import Database
from pslpy.grounding.folding import Folded, fold
from pslpy.grounding.joins import SharedJoin, share_joins
from pslpy.grounding.limits import Allowance
from pslpy.grounding.program import Block, GroundProgram
from pslpy.grounding.shards import Shard, shards_of, stacked
from pslpy.grounding.sums import batches, has_sum, heads_join
from pslpy.language.model import Operation, Rule
from pslpy.progress import Progress, quiet
from pslpy.room import Room

Kept = TypeVar("Kept")
_SOLVER_BYTES = 16  # for each potential, beside its block


class Part(NamedTuple):
    """A block, and for a `per` rule the values of its `per` variables in each row."""

    block: Block
    keys: Ints


class Batch(NamedTuple):
    rule: int
    parts: list[Part]
    matches: int
    share: float


Job = Callable[[], Iterator[Batch]]


def ground(
    database: Database, progress: Progress = quiet, *, skip: Collection[int] = ()
) -> GroundProgram:
    """The program, in which the rules in `skip` have no groundings."""
    only = [index for index in range(len(database.model.rules)) if index not in skip]
    allowance = Allowance(database.store.resources, spills=True)
    parts = ground_parts(database, shelver(database.store.room), allowance, progress, only=only)
    return assemble(database, parts)


def shelver(room: Room) -> Callable[[Part], Part]:
    """A function that hands a part's arrays to `room`, each once: rules may share them."""
    copies: dict[int, np.ndarray] = {}

    def shelved(array: np.ndarray) -> np.ndarray:
        if id(array) in copies:
            return copies[id(array)]
        if (copy := room.shelve(array)) is not array:
            copies[id(array)] = copy
            weakref.finalize(array, copies.pop, id(array), None)
        return copy

    def keep(part: Part) -> Part:
        arrays: tuple[np.ndarray, ...] = part.block[1:]
        return Part(Block._make([part.block.rule, *map(shelved, arrays)]), shelved(part.keys))

    return keep


def is_live(database: Database, rule: Rule) -> bool:
    """Whether it can have groundings that matter."""
    has_open = any(database.atoms[term.atom.predicate].open for term in rule.terms)
    # A division by an empty |X| is refused even in a rule that holds no target.
    can_fail = any(isinstance(coefficient, Operation) for coefficient in coefficients_of(rule))
    return rule.repeats is None and (rule.hard or has_open or can_fail)


def bytes_needed(block: Block) -> int:
    """To hold this block and to solve it."""
    arrays = block.variables, block.coefficients, block.constants
    held = sum(array.nbytes for array in arrays if not is_repeated(array))
    return held + _SOLVER_BYTES * block.size


def ground_parts(
    database: Database,
    keep: Callable[[Part], Kept],
    allowance: Allowance | None,
    progress: Progress = quiet,
    *,
    only: Collection[int] | None = None,
) -> list[Kept]:
    """What `keep` makes of each part, in an order that does not depend on the threads."""
    jobs = [job for own in jobs_of(database, only) for job in own]
    return run_jobs(database, jobs, keep, allowance, progress)


def jobs_of(database: Database, only: Collection[int] | None = None) -> list[list[Job]]:
    """The jobs of each sum and of each join. They depend on the data alone."""
    rules = database.model.rules
    wanted = range(len(rules)) if only is None else sorted(only)
    live = [index for index in wanted if is_live(database, rules[index])]
    jobs: list[list[Job]] = []
    for index in [index for index in live if has_sum(rules[index])]:
        shards = shards_of(heads_join(database, rules[index]))
        jobs.append([partial(_sum_parts, database, index, shard) for shard in shards])
    for shared in share_joins(database, [index for index in live if not has_sum(rules[index])]):
        jobs.append([partial(_shard_parts, database, shared, s) for s in shards_of(shared.join)])
    return jobs


def run_jobs(
    database: Database,
    jobs: list[Job],
    keep: Callable[[Part], Kept],
    allowance: Allowance | None,
    progress: Progress = quiet,
) -> list[Kept]:
    rules, finished = database.model.rules, count(1)

    def run(job: Job) -> list[Kept]:
        kept: list[Kept] = []
        for rule, parts, matches, share in job():
            if allowance:
                size = sum(bytes_needed(part.block) + 3 * part.keys.nbytes for part in parts)
                allowance.spend(rules[rule].span, size, matches, share)
            kept += map(keep, parts)
        progress("grounding", next(finished) / len(jobs), "")
        return kept

    return [part for parts in database.store.map(run, jobs) for part in parts]


def assemble(database: Database, parts: list[Part]) -> GroundProgram:
    rules = database.model.rules
    broken = []
    by_rule: list[list[Part]] = [[] for _ in rules]
    for part in parts:
        if part.block.variables.shape[1]:
            by_rule[part.block.rule].append(part)
        elif rules[part.block.rule].hard:
            broken.append(part.block)
    blocks, keys = [], {}
    for index, (rule, own) in enumerate(zip(rules, by_rule, strict=True)):
        if not rule.per:
            blocks += [part.block for part in own]
            continue
        keys[index], slots = _number_keys(len(rule.per), own, database.store.room)
        blocks += [part.block._replace(slots=s) for part, s in zip(own, slots, strict=True)]
    return GroundProgram(database, tuple(blocks), keys, tuple(broken))


def _number_keys(width: int, parts: list[Part], room: Room) -> tuple[Ints, list[Ints]]:
    """The distinct keys of `parts`, and each row's place among them. Works a part at a time."""
    distinct, places = [np.empty((width, 0), np.int32)], []
    for part in parts:
        own, rows = group_rows(part.keys)
        distinct.append(own)
        places.append(room.keep(rows.astype(np.int32)))
    keys, slots = group_rows(np.concatenate(distinct, axis=1))
    starts = np.cumsum([own.shape[1] for own in distinct])
    for start, place in zip(starts, places, strict=False):
        place[:] = slots[start:].take(place)
    return keys, places


def _sum_parts(database: Database, index: int, shard: Shard) -> Iterator[Batch]:
    rule = database.model.rules[index]
    for found in shard.run(database.store):
        for groundings, share in batches(database, rule, found):
            per = [groundings.substitution[rule.variables.index(name)] for name in rule.per]
            parts = [part_of(folded, per) for folded in fold(database, index, groundings)]
            yield Batch(index, parts, len(groundings) + len(groundings.rows), share)


def _shard_parts(database: Database, shared: SharedJoin, shard: Shard) -> Iterator[Batch]:
    for found in shard.run(database.store):
        folded = list(fold_columns(database, shared, found))
        for member in shared.members:
            per = [found.substitution[column] for column in member.variables]
            parts = [part_of(piece, per) for piece in folded if piece.block.rule == member.rule]
            yield Batch(member.rule, parts, found.size, found.share)


def part_of(folded: Folded, per: list[Ints]) -> Part:
    keys = stacked([column.take(folded.rows) for column in per], folded.block.size)
    return Part(folded.block, keys)
