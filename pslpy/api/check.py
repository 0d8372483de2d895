"""Finds every fault of a model on some data, by grounding it and keeping only the counts."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

import numpy as np

from pslpy.api.definition import Loaded, inference_settings
from pslpy.api.program import check_has_targets
from pslpy.errors import PSLError, warn
from pslpy.grounding.database import Database
from pslpy.grounding.faults import broken_error, warn_of_idle_rules, warn_of_idle_targets
from pslpy.grounding.grounder import Part, assemble, bytes_needed, ground_parts
from pslpy.grounding.limits import Allowance
from pslpy.grounding.names import rule_text
from pslpy.grounding.tabled import Tabled, TabledProgram, ground_tables
from pslpy.inference.rewards import linear_rewards
from pslpy.progress import Progress
from pslpy.reporting.check import Check, RuleSize
from pslpy.reporting.scoring import Scorer

# Beside the groundings; measured as the peak size of whole runs.
_BASE_BYTES, _ATOM_BYTES, _VARIABLE_BYTES = 170_000_000, 80, 200


class _Count(NamedTuple):
    rule: int
    potentials: int = 0
    bytes: int = 0
    broken: int = 0
    fault: PSLError | None = None


def check_model(load: Callable[[], Loaded], progress: Progress) -> Check:
    try:
        loaded = load()
        inference_settings(loaded.model, None)
        database = loaded.database()
        check_has_targets(loaded, database)
        tabled = ground_tables(database) if database.model.searched else {}
    except PSLError as error:
        return Check(error.faults)
    rules = database.model.rules
    counter = _Counter(loaded, database, tabled, progress)
    counts, stopped = counter.count_all()
    potentials, sizes, broken = Counter[int](), Counter[int](), Counter[int]()
    refused = {}
    for count in counts:
        potentials[count.rule] += count.potentials
        sizes[count.rule] += count.bytes
        broken[count.rule] += count.broken
        if count.fault:
            refused[count.rule] = count.fault

    faults = [*stopped.items(), *refused.items()]
    for index, times in (+broken).items():
        if loaded.dataset.java:
            warn(str(broken_error(database, index, times)))
        else:
            faults.append((index, broken_error(database, index, times)))
    warn_of_idle_rules(database, [potentials[at] for at in range(len(rules))], {*stopped, *+broken})
    if not stopped:
        warn_of_idle_targets(database, counter.mentioned)
    Scorer(database, loaded.evaluations)  # warns of truth that matches no atom

    rows = [
        RuleSize(
            at, rule_text(rule), *((None, None) if at in stopped else (potentials[at], sizes[at]))
        )
        for at, rule in enumerate(rules)
    ]
    atoms = _ATOM_BYTES * len(database.known) + _VARIABLE_BYTES * database.variable_count
    return Check(
        tuple(f for _, error in sorted(faults, key=lambda pair: pair[0]) for f in error.faults),
        tuple(rows),
        database.variable_count,
        _BASE_BYTES + atoms + sizes.total(),
        database.store.resources.memory,
    )


class _Counter:
    def __init__(
        self, loaded: Loaded, database: Database, tabled: Mapping[int, Tabled], progress: Progress
    ) -> None:
        self._loaded, self._database, self._progress = loaded, database, progress
        self._convex = not database.model.searched
        self._tabled = tabled
        self.mentioned = np.zeros(database.variable_count, bool)
        if not self._convex:
            self.mentioned = TabledProgram(database, (), {}, (), tabled).mentioned

    def count_all(self) -> tuple[list[_Count], dict[int, PSLError]]:
        """The counts of the parts, and the fault of each rule that could not be grounded."""
        rules = self._database.model.rules
        indices = range(len(rules))
        try:
            return self._count(indices), {}
        except PSLError as error:
            together = error
        # One fault stops all the rules that are grounded together.
        counts = []
        stopped = {at: together for at in indices if rules[at].span.place == together.place}
        for index in [at for at in indices if at not in stopped]:
            try:
                counts += self._count([index])
            except PSLError as error:
                stopped[index] = error
        return counts, stopped or {len(indices): together}

    def _count(self, only: Collection[int]) -> list[_Count]:
        tabled, others = self._tabled, [at for at in only if at not in self._tabled]
        counts = [
            _Count(at, tabled[at].count(), tabled[at].bytes_needed) for at in only if at in tabled
        ]
        allowance = Allowance(self._database.store.resources, spills=True)
        return counts + ground_parts(
            self._database, self._measure, allowance, self._progress, only=others
        )

    def _measure(self, part: Part) -> _Count:
        block, rule = part.block, self._database.model.rules[part.block.rule]
        if not block.variables.shape[1]:
            return _Count(block.rule, broken=block.size * rule.hard)
        self.mentioned[block.variables.ravel()] = True
        count = _Count(block.rule, block.size, bytes_needed(block))
        if self._convex and (rule.per or (rule.weight or 0) < 0):
            program = assemble(self._database, [part])
            try:
                linear_rewards(program, self._loaded.weights(program))
            except PSLError as fault:
                return count._replace(fault=fault)
        return count
