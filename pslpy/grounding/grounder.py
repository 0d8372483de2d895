"""Grounds every rule of a model, on all threads, into one program."""

from collections.abc import Callable, Collection, Iterator
from functools import partial
from itertools import count
from typing import NamedTuple, TypeVar

import numpy as np

from pslpy.arrays import Ints
from pslpy.data.keys import group_rows
from pslpy.grounding.columns import fold_columns
from pslpy.grounding.computed import coefficients_of
from pslpy.grounding.database import Database
from pslpy.grounding.folding import Folded, fold
from pslpy.grounding.joins import SharedJoin, share_joins
from pslpy.grounding.limits import Allowance
from pslpy.grounding.program import Block, GroundProgram
from pslpy.grounding.shards import Shard, shards_of, stacked
from pslpy.grounding.sums import ground_sum, has_sum
from pslpy.language.model import Operation, Rule
from pslpy.progress import Progress, quiet

Kept = TypeVar("Kept")
_SOLVER_BYTES = 16  # for each potential, beside its block


class Part(NamedTuple):
    """A block, and for a `per` rule the values of its `per` variables in each row."""

    block: Block
    keys: Ints


def ground(
    database: Database, progress: Progress = quiet, *, skip: Collection[int] = ()
) -> GroundProgram:
    """The program, in which the rules in `skip` have no groundings."""
    only = [index for index in range(len(database.model.rules)) if index not in skip]
    parts = ground_parts(database, lambda part: part, Allowance(), progress, only=only)
    return assemble(database, parts)


def is_live(database: Database, rule: Rule) -> bool:
    """Whether it can have groundings that matter."""
    has_open = any(database.atoms[term.atom.predicate].open for term in rule.terms)
    # A division by an empty |X| is refused even in a rule that holds no target.
    can_fail = any(isinstance(coefficient, Operation) for coefficient in coefficients_of(rule))
    return rule.repeats is None and (rule.hard or has_open or can_fail)


def bytes_needed(block: Block) -> int:
    """To hold this block and to solve it."""
    held = block.variables.nbytes + block.coefficients.nbytes + block.constants.nbytes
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
    rules = database.model.rules
    wanted = range(len(rules)) if only is None else sorted(only)
    live = [index for index in wanted if is_live(database, rules[index])]
    jobs = [partial(_sum_parts, database, index) for index in live if has_sum(rules[index])]
    for shared in share_joins(database, [index for index in live if not has_sum(rules[index])]):
        jobs += [partial(_shard_parts, database, shared, shard) for shard in shards_of(shared.join)]
    finished = count(1)

    def run(job: Callable[[], Iterator[_Batch]]) -> list[Kept]:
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
        used = [np.empty((len(rule.per), 0), np.int32), *(part.keys for part in own)]
        keys[index], slots = group_rows(np.concatenate(used, axis=1))
        ends = np.cumsum([part.block.size for part in own], dtype=int)
        pieces = np.split(slots.astype(np.int32), ends)
        blocks += [part.block._replace(slots=s) for part, s in zip(own, pieces, strict=False)]
    return GroundProgram(database, tuple(blocks), keys, tuple(broken))


class _Batch(NamedTuple):
    rule: int
    parts: list[Part]
    matches: int
    share: float


def _sum_parts(database: Database, index: int) -> Iterator[_Batch]:
    rule = database.model.rules[index]
    groundings = ground_sum(database, rule, totals=True)
    per = [groundings.substitution[rule.variables.index(name)] for name in rule.per]
    parts = [part_of(folded, per) for folded in fold(database, index, groundings)]
    yield _Batch(index, parts, len(groundings), 1.0)


def _shard_parts(database: Database, shared: SharedJoin, shard: Shard) -> Iterator[_Batch]:
    for found in shard.run(database.store):
        folded = list(fold_columns(database, shared, found))
        for member in shared.members:
            per = [found.substitution[column] for column in member.variables]
            parts = [part_of(piece, per) for piece in folded if piece.block.rule == member.rule]
            yield _Batch(member.rule, parts, found.size, found.share)


def part_of(folded: Folded, per: list[Ints]) -> Part:
    keys = stacked([column.take(folded.rows) for column in per], folded.block.size)
    return Part(folded.block, keys)
