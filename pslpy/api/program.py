"""`Program`: a model grounded once, to be solved often."""

import os
from dataclasses import replace
from typing import Any

import numpy as np

from pslpy.api.calls import chosen_settings, timed, whole_number
from pslpy.api.definition import Loaded
from pslpy.api.result import Result
from pslpy.api.weights import with_overrides
from pslpy.data.output import check_writable
from pslpy.errors import PSLError, UnsolvedWarning, printable, warn
from pslpy.grounding.faults import broken_message, conflict_message, warn_of_idle_parts
from pslpy.grounding.grounder import ground
from pslpy.grounding.program import GroundProgram
from pslpy.inference import admm
from pslpy.inference.problem import prepare
from pslpy.inference.settings import METHODS
from pslpy.inference.solution import Solution, Start
from pslpy.language.model import Mode
from pslpy.progress import Progress, quiet
from pslpy.reporting.scoring import Scorer


def ground_program(loaded: Loaded, seconds: dict[str, float], progress: Progress) -> "Program":
    with timed(seconds, "ground"):
        database = loaded.database()
        if not any(a.open for a in database.atoms.values()) and not _lists_targets(loaded):
            raise PSLError(
                "nothing is to be inferred: no predicate has targets",
                fix="declare one with `target`, or list its atoms, as in Name.targets.tsv",
            )
        grounded = ground(database, progress)
        warn_of_idle_parts(grounded)
        if grounded.broken and loaded.dataset.java:
            warn(broken_message(grounded))
        return Program(loaded, grounded, seconds)


def _lists_targets(loaded: Loaded) -> bool:
    dataset = loaded.dataset
    return dataset.java or any(part.targets is not None for part in dataset.listings.values())


class Program:
    """The groundings of a model on some data. Each solve starts from the one before."""

    def __init__(self, loaded: Loaded, grounded: GroundProgram, seconds: dict[str, float]) -> None:
        self._loaded = loaded
        self._problem = prepare(grounded)
        self._scorer = Scorer(grounded.database, loaded.evaluations)
        self._start: Start | None = None
        self._seconds = seconds  # spent since the last solve

    def __repr__(self) -> str:
        return f"<Program of {self.potentials:,} potentials over {self.variables:,} variables>"

    @property
    def variables(self) -> int:
        return self._problem.program.variable_count

    @property
    def potentials(self) -> int:
        """The groundings that hold a target and can be violated."""
        return sum(self._problem.program.counts)

    def check_output(self, folder: str | os.PathLike[str], format: str = "tsv") -> None:
        """Refuse now, before a long solve, what `Result.save` would refuse after it."""
        database = self._problem.program.database
        targets = [atoms.targets for atoms in database.atoms.values()]
        check_writable(database.store, folder, targets, format)

    def solve(
        self,
        weights: Any = None,
        *,
        method: str | None = None,
        seed: int = 0,
        progress: Progress = quiet,
    ) -> Result:
        """The most probable values, with `weights` in place of the model's for this call."""
        grounded = self._problem.program
        written = grounded.database.model.modes.get("infer", Mode("admm"))
        settings = chosen_settings(method, written, METHODS)
        whole_number("seed", seed, 0)
        chosen = with_overrides(grounded.rules, self._loaded.weights(grounded), weights)
        seconds, self._seconds = self._seconds, {}
        with timed(seconds, "solve"):
            solution = admm.solve(
                self._problem,
                chosen,
                settings,
                start=self._start,
                threads=grounded.database.store.threads,
                progress=progress,
            )
        self._start = None if solution.status == "infeasible" else solution.restart
        solution, message = _verdict(grounded, solution)
        if message:
            warn(message, UnsolvedWarning)
        return Result(self._problem, chosen, solution, message, self._scorer, seconds)


def _verdict(grounded: GroundProgram, solution: Solution) -> tuple[Solution, str]:
    """The solution as the user should see it, and why it is not `solved`."""
    reasons = []
    if solution.conflict:
        blocks = [grounded.blocks[block].take(rows) for block, rows in solution.conflict]
        reasons.append(conflict_message(grounded.database, blocks))
    if solution.status == "not_converged":
        reasons.append(
            f"ADMM did not converge in {solution.iterations:,} iterations: the objective may be"
            f" {solution.history[-1].gap:.3g} above its optimum, and hard rules are broken by up to"
            f" {solution.max_violation:.3g}\n  fix: raise the limit with admm(max_iterations=...)"
        )
    if grounded.broken and not grounded.database.dataset.java:
        reasons.insert(0, broken_message(grounded))
        worst = max(float(np.abs(block.constants).max()) for block in grounded.broken)
        violation = max(worst, solution.max_violation)
        solution = replace(solution, status="infeasible", max_violation=violation)
    return solution, printable("\n".join(reasons))
