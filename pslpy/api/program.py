"""`Program`: a model grounded once, to be solved often."""

import os
from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from pslpy.api.calls import timed, whole_number
from pslpy.api.convex import ground_convex, solve_convex
from pslpy.api.definition import Loaded, inference_settings
from pslpy.api.result import Result, check_saving
from pslpy.api.weights import with_overrides
from pslpy.arrays import Floats
from pslpy.errors import PSLError, UnsolvedWarning, printable, warn
from pslpy.grounding.database import Database
from pslpy.grounding.faults import (
    broken_message,
    conflict_message,
    warn_of_idle_parts,
    warn_of_idle_targets,
)
from pslpy.grounding.program import Block, GroundProgram
from pslpy.grounding.tabled import TabledProgram, ground_tabled, tables_of
from pslpy.inference.problem import Problem, prepare
from pslpy.inference.settings import Admm, Rgs
from pslpy.inference.solution import Solution, Start
from pslpy.language.model import Mode
from pslpy.language.modes import settings_for
from pslpy.progress import Progress, quiet
from pslpy.reporting.scoring import Scorer
from pslpy.reporting.text import frame_of

if TYPE_CHECKING:
    import networkx as nx
    import pandas as pd

    from pslpy.api.inspector import Inspector
    from pslpy.api.searching import Search
    from pslpy.reporting.export import Matrices


def ground_program(
    loaded: Loaded, settings: Admm | Rgs, seconds: dict[str, float], progress: Progress
) -> "Program":
    with timed(seconds, "ground"):
        database = loaded.database()
        check_has_targets(loaded, database)
        ground = _ground_searchable if isinstance(settings, Rgs) else ground_convex
        grounded = ground(database, progress)
        warn_of_idle_parts(grounded)
        if grounded.broken and loaded.dataset.java:
            warn(broken_message(grounded))
        return Program(loaded, grounded, seconds, settings)


def _ground_searchable(database: Database, progress: Progress = quiet) -> TabledProgram:
    from pslpy.api.searching import ground_searchable

    return ground_searchable(database, progress)


def check_has_targets(loaded: Loaded, database: Database) -> None:
    dataset = loaded.dataset
    listed = dataset.java or any(part.targets is not None for part in dataset.listings.values())
    if not listed and not any(atoms.open for atoms in database.atoms.values()):
        raise PSLError(
            "nothing is to be inferred: no predicate has targets",
            fix="declare one with `target`, or list its atoms, as in Name.targets.tsv",
        )


class Program:
    """The groundings of a model on some data. Each solve starts from the one before."""

    def __init__(
        self,
        loaded: Loaded,
        grounded: GroundProgram,
        seconds: dict[str, float],
        settings: Admm | Rgs,
    ) -> None:
        self._loaded, self._grounded, self._settings = loaded, grounded, settings
        self._problem: Problem | None = None
        self._search: Search | None = None
        self._written: dict[GroundProgram, list[Floats]] = {}  # the model's weights
        self._scorer = Scorer(grounded.database, loaded.evaluations)
        self._start: Start | None = None
        self._solved_at: list[Floats] = []  # the weights that `_start` was found with
        self._seconds = seconds  # spent since the last solve
        self._searchable() if isinstance(settings, Rgs) else self._convex()

    def __repr__(self) -> str:
        return f"<Program of {self.potentials:,} potentials over {self.variables:,} variables>"

    @property
    def variables(self) -> int:
        return self._grounded.variable_count

    @property
    def potentials(self) -> int:
        """The groundings that hold a target and can be violated."""
        return sum(self._grounded.counts)

    def check_output(self, folder: str | os.PathLike[str], format: str = "tsv") -> None:
        """Refuse now, before a long solve, what `Result.save` would refuse after it."""
        check_saving(self._grounded.database, folder, format)

    def solve(
        self,
        weights: Any = None,
        *,
        method: str | None = None,
        seed: int = 0,
        progress: Progress = quiet,
    ) -> Result:
        """The most probable values, with `weights` in place of the model's for this call."""
        model = self._grounded.database.model
        settings = self._settings if method is None else inference_settings(model, method)
        whole_number("seed", seed, 0)
        seconds, found = self._seconds, None
        with timed(seconds, "ground"):
            engine = self._searchable() if isinstance(settings, Rgs) else self._convex()
            chosen = self._weights(engine.program, weights)
        with timed(seconds, "solve"):
            if isinstance(settings, Rgs):
                from pslpy.api.searching import search_verdict

                start = None
                if settings.start == "admm":
                    own = self._weights(self._convex().program, weights)
                    convex = [np.maximum(each, 0) for each in own]  # it is only a start
                    start = self._descend(convex, Admm(), progress).values
                progress("searching", None, "")
                found = self._searchable().solve(chosen, settings, seed, start)
                solution, reasons = search_verdict(found)
            else:
                solution, reasons = self._descend(chosen, settings, progress), []
        self._seconds = {}
        solution, message = verdict(engine.program, solution, reasons)
        if message:
            warn(message, UnsolvedWarning)
        return Result(engine, chosen, solution, message, self._scorer, seconds, found)

    def alpha_curve(
        self, alphas: Iterable[float] | None = None, *, restarts: int = 20, seed: int = 0
    ) -> "pd.DataFrame":
        """For each alpha: the `objective`, and the `prediction` and `generation` accuracy."""
        from pslpy.api.searching import ALPHAS

        shares = list(ALPHAS if alphas is None else alphas)
        for share in shares:
            settings_for(Mode("rgs", {"alpha": share, "restarts": restarts}), {"rgs": Rgs})
        search = self._searchable()
        weights, seed = self._loaded.weights(search.program), whole_number("seed", seed, 0)
        return frame_of(search.alpha_curve(weights, shares, int(restarts), seed))

    def _weights(self, grounded: GroundProgram, given: Any) -> list[Floats]:
        if grounded not in self._written:
            self._written[grounded] = self._loaded.weights(grounded)
        return with_overrides(grounded.rules, self._written[grounded], given)

    def _convex(self) -> Problem:
        """The program laid out for ADMM, with any tabled rules written out."""
        if self._problem is None:
            grounded = self._grounded
            elsewhere = grounded.database.on_cluster and isinstance(grounded, TabledProgram)
            if elsewhere or tables_of(grounded):
                grounded = ground_convex(grounded.database)
            self._problem = prepare(grounded)
        return self._problem

    def _searchable(self) -> "Search":
        from pslpy.api.searching import Search

        if self._search is None:
            grounded = self._grounded
            if not isinstance(grounded, TabledProgram):
                database = grounded.database
                if database.on_cluster:
                    grounded = _ground_searchable(database)
                else:
                    grounded = ground_tabled(database, written_out=grounded)
            self._search = Search.of(self._loaded, grounded)
        return self._search

    def _descend(self, chosen: list[Floats], settings: Admm, progress: Progress) -> Solution:
        problem = self._convex()
        start = self._start
        if start and not all(map(np.array_equal, chosen, self._solved_at)):
            start = start._replace(disturbed=None)
        solution = solve_convex(problem, chosen, settings, start, progress)
        self._start, self._solved_at = solution.next_start, chosen
        return solution

    def observe(self, rows: Any = None, *, retract: Any = None) -> None:
        """Take the rows of `retract` out of the data, then add or change those of `rows`.

        Both are dicts of tables, as for `Model.ground`. Only what they touch is ground again. An
        update that is refused changes nothing.
        """
        from pslpy.data.updates import updated
        from pslpy.grounding.regrounding import reground
        from pslpy.grounding.targets import rebuild_database
        from pslpy.inference.carrying import carried

        old, start, seconds = self._grounded, self._start, dict(self._seconds)
        if old.database.on_cluster:
            raise PSLError(
                "observe cannot change a program on a cluster",
                fix="ground the model again on the new data",
            )
        with timed(seconds, "load"):
            dataset = updated(old.database.dataset, old.database.model, rows, retract)
        with timed(seconds, "ground"):
            database = rebuild_database(old.database, dataset)
            problem, search, scorer = None, None, self._scorer
            loaded = replace(self._loaded, dataset=dataset)
            if isinstance(self._settings, Rgs):
                from pslpy.api.searching import Search

                search, start = Search.of(loaded, ground_tabled(database)), None
                grounded: GroundProgram = search.program
            else:
                update = reground(old, database, start.duals if start else None)
                grounded, problem = update.program, prepare(update.program)
                start = carried(start, update) if start else None
            _warn_of_new_faults(old, grounded)
            if not _same_truth(old.database, database):
                scorer = Scorer(database, self._loaded.evaluations)
        self._loaded, self._grounded, self._search, self._written = loaded, grounded, search, {}
        self._problem, self._scorer, self._start, self._seconds = problem, scorer, start, seconds

    def groundings(
        self,
        rule: int | None = None,
        atom: str | None = None,
        violated: bool | None = None,
        limit: int | None = None,
    ) -> "pd.DataFrame":
        """The groundings that `potentials` counts, with their distances before any solve."""
        return self._unsolved().groundings(rule, atom, violated, limit)

    def matrices(self) -> "Matrices":
        """The program as a SciPy sparse matrix and vectors."""
        return self._unsolved().matrices()

    def graph(self) -> "nx.Graph":
        """The targets and the groundings that hold them, as a bipartite NetworkX graph."""
        return self._unsolved().graph()

    def _release(self) -> None:
        """Free the workers now, although a traceback may keep this program."""
        if shards := getattr(self._grounded, "shards", None):
            shards.release()

    def _unsolved(self) -> "Inspector":
        from pslpy.api.inspector import Inspector

        grounded = self._grounded
        return Inspector.at_start(grounded, self._weights(grounded, None))


def _warn_of_new_faults(old: GroundProgram, new: GroundProgram) -> None:
    if np.count_nonzero(~new.mentioned) > np.count_nonzero(~old.mentioned):
        warn_of_idle_targets(new.database, new.mentioned)
    before, after = (sum(block.size for block in program.broken) for program in (old, new))
    if after > before and new.database.dataset.java:
        warn(broken_message(new))


def _same_truth(old: Database, new: Database) -> bool:
    """Whether the predicates that have truth are as they were."""
    return all(
        listing.truth is old.dataset.listings[key].truth
        and (listing.truth is None or new.atoms[key] is old.atoms[key])
        for key, listing in new.dataset.listings.items()
    )


def verdict(
    grounded: GroundProgram, solution: Solution, reasons: list[str]
) -> tuple[Solution, str]:
    """The solution as the user should see it, and why it is not `solved`."""
    if solution.conflict:
        # A cluster gives the rows themselves.
        blocks = [
            found if isinstance(found, Block) else grounded.blocks[found.block].take(found.rows)
            for found in solution.conflict
        ]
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
