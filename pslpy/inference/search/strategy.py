"""How the starts of a search are chosen: plain RGS(alpha), or amortized."""

from typing import NamedTuple

from pslpy.arrays import Floats, Ints
from pslpy.inference.search.guide import Guide, search_guided, train, untrained
from pslpy.inference.search.restarts import VARIED, Best, Plan
from pslpy.inference.search.searcher import Searcher
from pslpy.inference.search.state import Goal


class Strategy(NamedTuple):
    seeds: Floats  # by cell: an independent classifier's scores
    alpha: float = VARIED
    restarts: int = 20
    guide: Guide | None = None  # takes the place of alpha, and makes `restarts` a limit

    def search(
        self,
        searcher: Searcher,
        goal: Goal,
        seed: int = 0,
        best: Best | None = None,
        components: Ints | None = None,
    ) -> Best:
        """Improve `best`, or find a first answer, in the chosen components or in all."""
        if self.guide is None:
            plan = searcher.plan(self.seeds, self.alpha, self.restarts, seed)
            return searcher.search(goal, plan, best, components)
        best = searcher.nothing() if best is None else best
        plan = self.guide.plan(searcher, self.seeds, self.restarts, seed)
        search_guided(searcher, goal, self.guide, plan, best, searcher.chosen(components))
        return best

    def trained(
        self,
        searcher: Searcher,
        goal: Goal,
        seed: int = 0,
        steps: int = 40,
        components: Ints | None = None,
        head_start: Plan | None = None,
    ) -> "Strategy":
        """With a guide that has learned, or gone on learning, from searches of this goal."""
        guide, chosen = (
            self.guide or untrained(len(searcher.graph.hinges.hard)),
            searcher.chosen(components),
        )
        if len(chosen):
            guide = train(
                searcher,
                goal,
                guide,
                self.seeds,
                chosen,
                seed=seed,
                steps=steps,
                head_start=head_start,
            )
        return self._replace(guide=guide)
