"""A program under `infer rgs`: from settings and saved tables to a search, and its verdict."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from pslpy.api.definition import Loaded
from pslpy.arrays import Floats
from pslpy.errors import PSLError
from pslpy.grounding.database import Database
from pslpy.grounding.faults import conflict_message
from pslpy.grounding.program import Weights
from pslpy.grounding.tabled import TabledProgram, ground_tabled
from pslpy.grounding.truth import variable_truth
from pslpy.inference.search import rgs
from pslpy.inference.search.landscape import Ties, lay_out
from pslpy.inference.search.searcher import Searcher
from pslpy.inference.search.state import Goal
from pslpy.inference.search.strategy import Strategy
from pslpy.inference.settings import Rgs
from pslpy.inference.solution import Solution
from pslpy.learning.structured.examples import make_examples
from pslpy.learning.structured.memory import saved_alpha, saved_classifier, saved_guide
from pslpy.progress import Progress, quiet
from pslpy.reporting.answer import Columns

ALPHAS = tuple(step / 10 for step in range(11))
_STEPS_ON_THE_SPOT = 12  # for an evaluation function that the model does not bring


def ground_searchable(database: Database, progress: Progress = quiet) -> TabledProgram:
    """The program for search: in this process, or on the call's cluster."""
    if not database.on_cluster:
        return ground_tabled(database, progress)
    from pslpy.cluster.components import ground_components

    return ground_components(database, progress)


def searcher_for(program: TabledProgram, ties: Ties = ()) -> Searcher:
    """For a program that `ground_searchable` gave, and only once."""
    if not program.database.on_cluster:
        return Searcher(lay_out(program, ties))
    from pslpy.cluster.components import DealtProgram
    from pslpy.cluster.searching import ClusterSearcher

    assert isinstance(program, DealtProgram)
    return ClusterSearcher(program, ties)


class Search:
    """A program laid out for search, with the classifier and the guide that its model saved."""

    def __init__(self, loaded: Loaded, searcher: Searcher) -> None:
        self.searcher, self.landscape, self._loaded = searcher, searcher.landscape, loaded
        self.program = self.landscape.program
        self._converted: tuple[Weights, Floats] = (), np.empty(0)  # the last weights, as a vector
        self._classifier = saved_classifier(self.program, loaded.tables)

    @classmethod
    def of(cls, loaded: Loaded, program: TabledProgram) -> "Search":
        return cls(loaded, searcher_for(program))

    def goal(self, weights: Weights) -> Goal:
        if weights is not self._converted[0]:
            self._converted = weights, self.landscape.vector(weights)
        vector = self._converted[1]
        return self.searcher.goal(vector, self.searcher.unary(vector))

    def strategy(self, goal: Goal, settings: Rgs) -> Strategy:
        """Without a classifier, the goal's own unary scores are the seeds."""
        tables = self._loaded.tables
        return Strategy(
            goal.unary if self._classifier is None else self._seeds,
            saved_alpha(tables) if settings.alpha == "auto" else settings.alpha,
            settings.restarts,
            saved_guide(self.program, tables) if settings.amortized else None,
        )

    def solve(
        self, weights: Weights, settings: Rgs, seed: int, start: Floats | None = None
    ) -> rgs.Found:
        goal = self.goal(weights)
        strategy = self.strategy(goal, settings)
        if settings.amortized and strategy.guide is None and not self.landscape.fault:
            strategy = strategy.trained(self.searcher, goal, seed, _STEPS_ON_THE_SPOT)
        return rgs.solve(self.searcher, goal, strategy, seed, start)

    def alpha_curve(
        self, weights: Weights, alphas: Sequence[float], restarts: int, seed: int
    ) -> Columns:
        """For each alpha, the accuracy of the best-scoring and the most accurate local optima."""
        searcher, landscape, goal = self.searcher, self.landscape, self.goal(weights)
        examples = make_examples(searcher, variable_truth(self.program.database))
        size = np.count_nonzero(examples.labelled & (examples.on | ~landscape.exclusive))
        if landscape.fault or not size:
            raise PSLError(landscape.fault or "accuracy needs the truth of some targets")
        seeds, rows = self.strategy(goal, Rgs()).seeds, []

        def errors(on: np.ndarray) -> np.ndarray:
            costs = examples.costs * (on.astype(float) - examples.on)
            return np.bincount(landscape.components, costs, landscape.component_count)

        for alpha in alphas:
            plan, best = searcher.plan(seeds, alpha, restarts, seed), searcher.nothing()
            fewest = np.full(landscape.component_count, np.inf)
            for restart in range(plan.stop):
                one = searcher.search(goal, plan._replace(first=restart, stop=restart + 1))
                np.minimum(fewest, errors(one.on), out=fewest, where=one.scores > -np.inf)
                searcher.merge(best, one)
            objective = -searcher.rule_scores(goal.vector, best.on).sum()
            rows.append(
                (alpha, objective, 1 - errors(best.on).sum() / size, 1 - fewest.sum() / size)
            )
        names = ("alpha", "objective", "prediction", "generation")
        return dict(zip(names, np.array(rows, float).reshape(-1, 4).T, strict=True))

    @cached_property
    def _seeds(self) -> Floats:
        assert self._classifier is not None
        return self.searcher.unary(self.landscape.vector(self._classifier))


def search_verdict(found: rgs.Found) -> tuple[Solution, list[str]]:
    """The solution, and why it is not `solved`."""
    landscape, solution = found.searcher.landscape, found.solution()
    program, reasons = landscape.program, [landscape.fault] if landscape.fault else []
    if (blocks := found.breaches[1]) and not reasons:
        headline = (
            "no values of 0 and 1 keep all the hard rules; the best answer found breaks these"
            if len(found.impossible)
            else "search found no answer that keeps these hard rules; try more restarts"
        )
        reasons.append(conflict_message(program.database, blocks, headline))
    return solution, reasons
