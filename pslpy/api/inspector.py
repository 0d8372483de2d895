"""The questions that a `Program` and a `Result` both answer, with their arguments checked."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from pslpy.api.atoms import find_atom
from pslpy.api.calls import whole_number
from pslpy.errors import PSLError
from pslpy.grounding.program import GroundProgram, Weights
from pslpy.inference.solution import Solution
from pslpy.reporting.answer import Answer, Columns
from pslpy.reporting.explanation import Explanation
from pslpy.reporting.export import Matrices, to_graph, to_matrices
from pslpy.reporting.selection import forces_on, select
from pslpy.reporting.text import frame_of
from pslpy.reporting.wording import Wording

if TYPE_CHECKING:
    import networkx as nx
    import pandas as pd

    from pslpy.inference.search.rgs import Found


@dataclass(frozen=True)
class Inspector:
    answer: Answer

    @classmethod
    def at_start(cls, program: GroundProgram, weights: Weights) -> "Inspector":
        return cls(Answer(program, weights, program.database.start))

    @classmethod
    def of(
        cls, program: GroundProgram, weights: Weights, solution: Solution, found: "Found | None"
    ) -> "Inspector":
        kind: Callable[..., Answer] = Answer
        if program.database.on_cluster:
            from pslpy.cluster.inspecting import ShardedAnswer
            from pslpy.cluster.shards import ShardedProgram

            kind = ShardedAnswer if isinstance(program, ShardedProgram) else Answer
        return cls(kind(program, weights, solution.values, solution.restart.duals, found))

    def groundings(self, rule: Any, atom: Any, violated: Any, limit: Any) -> "pd.DataFrame":
        return frame_of(self.columns(rule, atom, violated, limit))

    def columns(self, rule: Any, atom: Any, violated: Any, limit: Any) -> Columns:
        answer = self.answer
        if rule is not None:
            rule = whole_number("rule", rule, 0, len(answer.program.rules) - 1)
        if limit is not None:
            limit = whole_number("limit", limit, 0)
        if violated is not None and type(violated) not in (bool, np.bool_):
            raise PSLError(f"violated must be True, False or None, not {violated!r}")
        atoms = None if atom is None else np.array([find_atom(answer.database, atom)], np.int32)
        chosen = select(answer, rule=rule, atoms=atoms, violated=violated, limit=limit)
        wording = Wording(answer.database, chosen)
        columns: Columns = {
            "rule": chosen.rules.astype(int),
            "substitution": wording.substitutions(),
            "text": wording.texts(),
            "weight": chosen.weights,
            "distance": chosen.distances,
        }
        if answer.duals is not None:
            columns["force"] = np.abs(chosen.slopes)
            if atoms is not None and atoms[0] < len(answer.values):
                columns["force"] = forces_on(answer, chosen, atoms)[2]
        return columns

    def explain(self, atom: Any, depth: Any, top: Any) -> Explanation:
        depth, top = whole_number("depth", depth, 1, 100), whole_number("top", top, 1)
        return Explanation(self.answer, find_atom(self.answer.database, atom), depth, top)

    def matrices(self) -> Matrices:
        return to_matrices(self.answer, select(self.answer))

    def graph(self) -> "nx.Graph":
        return to_graph(self.answer, select(self.answer))
