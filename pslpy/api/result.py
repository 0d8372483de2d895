"""`Result`: the answer of one solve."""

import os
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from pslpy.api.calls import timed
from pslpy.data.output import Atoms, check_writable, write_atoms
from pslpy.data.urls import is_url
from pslpy.errors import PSLError, suggest
from pslpy.grounding.database import Database
from pslpy.grounding.program import GroundProgram, Weights
from pslpy.inference.solution import Solution
from pslpy.reporting.scoring import Metrics, Scorer
from pslpy.reporting.text import aligned, frame_of

if TYPE_CHECKING:
    import pandas as pd

    from pslpy.api.inspector import Inspector
    from pslpy.inference.search.rgs import Found
    from pslpy.reporting.explanation import Explanation
    from pslpy.reporting.overview import Overview
    from pslpy.reporting.spending import Spending


class Solved(Protocol):
    """A program in any solver's layout."""

    @property
    def program(self) -> GroundProgram: ...


def check_saving(database: Database, folder: Any, format: str = "tsv") -> None:
    """Refuse now, before a long solve, what `Result.save` would refuse after it."""
    inferred = _inferred(database)
    if _wants_tables(folder, format):
        from pslpy.data.exports import check_tables

        predicates = database.model.predicates
        tables = {key: (predicates[key].columns, own.targets) for key, own in inferred.items()}
        check_tables(database.store, folder, tables)
    else:
        check_writable(database.store, folder, [own.targets for own in inferred.values()], format)


def _wants_tables(folder: Any, format: str) -> bool:
    if is_url(folder) and format != "tsv":
        raise PSLError("a format is for files, and the output is a database", fix="leave it out")
    return is_url(folder)


def _inferred(database: Database) -> dict[str, Any]:
    predicates = database.model.predicates
    return {k: a for k, a in database.atoms.items() if a.variables or predicates[k].inferred}


class Result:
    """Inferred values by predicate, and how the solve ended."""

    def __init__(
        self,
        problem: Solved,
        weights: Weights,
        solution: Solution,
        message: str,
        scorer: Scorer,
        seconds: dict[str, float],
        found: "Found | None" = None,
    ) -> None:
        self._found = found
        self._problem, self._weights, self._solution = problem, weights, solution
        self._database, self._scorer = problem.program.database, scorer
        self.status = solution.status
        self.message = message  # why the status is not `solved`
        self.objective = solution.objective
        self.max_violation = solution.max_violation
        self.variables = problem.program.variable_count
        self.potentials = sum(problem.program.counts)
        self.iterations = solution.iterations
        self.seconds = seconds

    def __repr__(self) -> str:
        return f"<Result {self.status}: objective {self.objective:.6g} for {', '.join(self)}>"

    def __iter__(self) -> Iterator[str]:
        """The names of the inferred predicates."""
        return (self._database.model.predicates[key].name for key in self._tables)

    def __contains__(self, name: object) -> bool:
        return str(name).upper() in self._tables

    def __getitem__(self, name: str) -> "pd.DataFrame":
        """A predicate's targets: a column of text for each argument, then `value`."""
        import pandas as pd

        headings, arguments, values = self._table(name)
        columns = zip(headings, self._database.store.decode(arguments), strict=True)
        texts = {heading: pd.Series(column, dtype=str) for heading, column in columns}
        return pd.DataFrame(texts | {"value": values})

    def margins(self, name: str) -> "pd.DataFrame":
        """A searched predicate's frame, with the `margin` of score that each atom is held by."""
        frame = self[name]
        if self._found is None:
            raise PSLError("only search gives margins", fix="infer with method='rgs'")
        margins = self._found.margins[self._database.atoms[name.upper()].span]
        frame.insert(len(frame.columns), "margin", margins, allow_duplicates=True)
        return frame

    @cached_property
    def metrics(self) -> Metrics:
        """The scores of each predicate that has truth."""
        return self._scorer(self._solution.values)

    def summary(self) -> dict[str, Any]:
        """Everything but the values, as `--json` prints it."""
        names = ("status", "objective", "max_violation", "variables", "potentials", "iterations")
        plain = {name: getattr(self, name) for name in (*names, "seconds", "metrics")}
        return plain | ({"message": self.message} if self.message else {})

    def table(self, name: str, rows: int | None = None) -> str:
        """A predicate's targets, or the first `rows` of them, as aligned text."""
        headings, arguments, values = self._table(name)
        columns = self._database.store.decode(arguments[:, :rows])
        return aligned(
            dict(zip([*headings, "value"], [*columns, values[:rows]], strict=True)), len(values)
        )

    def save(self, folder: str | os.PathLike[str], format: str = "tsv") -> list[Path] | list[str]:
        """Write a file for each predicate, as `tsv` or `parquet`: all of them, or none.

        Given a database URL, write a table for each instead, and return their names.
        """
        with timed(self.seconds, "write"):
            if not _wants_tables(folder, format):
                return write_atoms(self._database.store, folder, self._tables, format)
            from pslpy.data.exports import write_tables

            return write_tables(self._database.store, folder, self._tables)

    @property
    def rules(self) -> "pd.DataFrame":
        """For each rule: its groundings' `count`, `violated_share` and total `penalty`."""
        from pslpy.reporting.answer import rule_columns

        return frame_of(rule_columns(self._inspector.answer))

    def groundings(
        self,
        rule: int | None = None,
        atom: str | None = None,
        violated: bool | None = None,
        limit: int | None = None,
    ) -> "pd.DataFrame":
        """The groundings that pass every filter, the most violated first."""
        return self._inspector.groundings(rule, atom, violated, limit)

    def explain(self, atom: str, depth: int = 1, *, top: int = 5) -> "Explanation":
        """What pushes `atom` up and down, with the `top` groundings on each side spelt out.

        Each further `depth` also explains the targets in the groundings spelt out so far.
        """
        return self._inspector.explain(atom, depth, top)

    def report(self, path: str | os.PathLike[str]) -> Path:
        """Write one self-contained HTML page about this result."""
        from pslpy.reporting.html import check_page_path, write_report
        from pslpy.reporting.overview import highlights

        target = check_page_path(path)
        write_report(target, self._overview(), highlights(self._inspector.answer), self._spending())
        return target

    def _repr_html_(self) -> str:
        from pslpy.reporting.html import render

        return render("result", run=self._overview())

    def _spending(self) -> "Spending | None":
        return None

    def _overview(self) -> "Overview":
        from pslpy.reporting.overview import overview

        return overview(self._inspector.answer, self.summary(), self._solution.history)

    @cached_property
    def _inspector(self) -> "Inspector":
        from pslpy.api.inspector import Inspector

        return Inspector.of(self._problem.program, self._weights, self._solution, self._found)

    @cached_property
    def _tables(self) -> dict[str, Atoms]:
        database, values = self._database, self._solution.values
        return {
            key: (database.model.predicates[key].columns, atoms.targets, values[atoms.span])
            for key, atoms in _inferred(database).items()
        }

    def _table(self, name: str) -> Atoms:
        if name not in self:
            raise PSLError(f"{name} is not an inferred predicate", fix=suggest(str(name), self))
        return self._tables[name.upper()]
