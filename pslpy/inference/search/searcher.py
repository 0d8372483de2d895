"""Runs the search kernel on threads. Every restart has its own random stream, so the way that
the work is shared out changes no answer."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cached_property
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np

from pslpy.arrays import Flags, Floats, Ints
from pslpy.errors import PSLError
from pslpy.inference.search.climbing import LONGEST_ATTEMPT
from pslpy.inference.search.forms import Hinges, Tables, members
from pslpy.inference.search.landscape import Landscape
from pslpy.inference.search.restarts import Best, Plan, search_components
from pslpy.inference.search.state import NO_LOSS, Goal, State
from pslpy.inference.search.sums import Totals, carry_unary, score_rules
from pslpy.native.layout import layout_of

Outcome = TypeVar("Outcome")
NO_FLOATS, NO_INTS = np.empty(0), np.empty(0, np.int32)
_ROUNDING = 1e-12  # of the largest weight
_SMALLEST_PIECE = 100_000  # entries visited; less is not worth a thread
_PIECES_A_THREAD = 4


class Searcher:
    """A landscape with the memory to search it. One call at a time."""

    def __init__(self, landscape: Landscape, threads: int | None = None) -> None:
        self.landscape, self.graph = landscape, landscape.graph
        self.everything = np.arange(landscape.component_count, dtype=np.int32)
        self.climbs = 0  # asked for, by all calls so far
        self._store = landscape.program.database.store
        self.threads = threads or self._store.threads
        self._states: list[State] = []

    def ask(self, work: Callable[..., Outcome], components: Ints, *given: Any) -> list[Outcome]:
        """`work(searcher, components, *given)`, by each searcher that holds some of them.

        Whatever reads the factors goes through here, or through `unary` and `search`, because on
        a cluster this searcher holds none. The components, and so the outcomes, are in order.
        """
        return [work(self, components, *given)]

    def share_out(
        self, work: Callable[["Searcher", Ints], Outcome], components: Ints, restarts: int
    ) -> list[Outcome]:
        """Give each thread a run of these components, for `work` of several steps."""
        costs = self.climb_costs[components] * restarts
        count = min(self.threads, int(costs.sum() // _SMALLEST_PIECE))
        if count < 2 or costs.max() > costs.sum() / count:
            return [work(self, components)]
        first, *rest = zip(self._lanes, runs_of(components, costs, count), strict=False)
        helped = [self._helpers.submit(work, *call) for call in rest]
        try:
            outcomes = [work(*first), *(future.result() for future in helped)]
        finally:
            wait(helped)  # they share this searcher's memory with its next call
        for lane in self._lanes:
            self.climbs, lane.climbs = self.climbs + lane.climbs, 0
        return outcomes

    def unary(
        self, vector: Floats, components: Ints | None = None, to: Floats | None = None
    ) -> Floats:
        """Each cell's score from unary factors, added to `to` in the chosen components."""
        scores = np.zeros(len(self.landscape.cells)) if to is None else to
        pieces = self._pieces(self.chosen(components), self.unary_costs)
        self._store.map(lambda piece: carry_unary(self.graph, piece, vector, scores, False), pieces)
        return scores

    def goal(self, vector: Floats, unary: Floats, least: float = 0.0) -> Goal:
        """`least` is the scale of any loss."""
        largest = max(vector.max(initial=least), -vector.min(initial=0))
        return Goal(vector, unary, _ROUNDING * (largest or 1.0), NO_LOSS, NO_INTS, NO_INTS)

    def labels(self, scores: np.ndarray) -> Ints:
        """For each unit, its first cell with the highest score."""
        owners = self.graph.units.owners
        favourites = np.zeros(len(self.graph.units.kinds), np.int32)
        best = np.flatnonzero(scores == self.by_unit(np.maximum, scores))[::-1]
        favourites[owners[best]] = best
        return favourites

    def by_unit(self, combine: np.ufunc, values: Floats) -> Floats:
        """For each cell, `values` combined over its unit."""
        firsts, sizes = self._runs
        return np.repeat(combine.reduceat(values, firsts), sizes)

    def cells_of(self, components: Ints) -> np.ndarray:
        return members(self.landscape.cell_spans, components)

    def plan(self, seeds: Floats, alpha: float = 1.0, restarts: int = 1, seed: int = 0) -> Plan:
        """Plain RGS. At alpha 1 all restarts would be the same."""
        ones = np.ones((1, len(self.landscape.program.rules)))
        stop = 1 if alpha == 1 else restarts
        return Plan(seed, 0, stop, alpha, seeds, 0.0, self.graph.trees.anchors, ones, True)

    def plan_from(self, values: np.ndarray) -> Plan:
        """One climb from the valid answer nearest to these values in [0, 1], by cell."""
        return self.plan(values - 0.5)

    def plan_at(self, on: Flags) -> Plan:
        """One climb from exactly this answer, which search itself must have given."""
        return self.plan_from(on)._replace(anchors=self.labels(on))

    def nothing(self, *, fields: bool = False) -> Best:
        """A result that any answer beats."""
        cells, count = len(self.landscape.cells), len(self.everything)
        chosen = np.zeros(len(self.graph.units.kinds), np.int32)
        scores = np.full(count, -np.inf)
        tail = np.zeros(count), -scores, np.zeros(cells * fields)
        return Best(np.zeros(cells, bool), chosen, scores, *tail)

    def search(
        self, goal: Goal, plan: Plan, best: Best | None = None, components: Ints | None = None
    ) -> Best:
        """Improve `best` in the chosen components."""
        if self.landscape.fault:
            raise PSLError(self.landscape.fault)
        best, chosen = self.nothing() if best is None else best, self.chosen(components)
        restarts = plan.stop - plan.first
        costs = self.climb_costs * restarts
        lanes = min(self.threads, restarts)
        own = costs[chosen]
        if lanes > 1 and own.max(initial=0) > max(_SMALLEST_PIECE, own.sum() / lanes):
            # One component is most of the work, so share out its restarts.
            cuts = [plan.first + restarts * lane // lanes for lane in range(lanes + 1)]
            plans = [plan._replace(first=first, stop=stop) for first, stop in pairwise(cuts)]
            bests = [best, *(self.nothing(fields=len(best.fields) > 0) for _ in plans[1:])]
            calls = [(self._state(at), plans[at], bests[at], chosen) for at in range(lanes)]
        else:
            bests = [best]
            calls = [(self._state(0), plan, best, piece) for piece in self._pieces(chosen, costs)]
        self._store.map(lambda call: search_components(self.graph, goal, *call), calls)
        self.climbs += len(chosen) * restarts
        for other in bests[1:]:
            self.merge(best, other)
        return best

    def merge(self, best: Best, other: Best) -> None:
        """Take into `best` the components in which `other` is better."""
        level = other.violations == best.violations
        better = (other.violations < best.violations) | (level & (other.scores > best.scores))
        by_cell = better[self.landscape.components]
        by_unit = np.repeat(better, np.diff(self.graph.units.spans))
        masks = by_cell, by_unit, better, better, better, by_cell[: len(best.fields)]
        for name, mask in zip(Best._fields, masks, strict=True):
            np.copyto(getattr(best, name), getattr(other, name), where=mask)

    def rule_scores(self, vector: Floats, on: Flags) -> Floats:
        """Minus each rule's energy, from scratch."""
        landscape = self.landscape
        scores = np.sum(self.ask(_factor_scores, self.everything, vector, on), axis=0)
        for at in landscape.program.tabled:
            own = slice(*landscape.starts[at : at + 2])
            scores[at] += landscape.resting[own] @ vector[own]
        return scores

    def rule_parts(self, goal: Goal, best: Best, components: Ints) -> Floats:
        """For each component: each rule's linking score, then the unary score that is forgone."""
        return np.concatenate(self.ask(_rule_parts, components, goal, best))

    def chosen(self, components: Ints | None) -> Ints:
        return self.everything if components is None else components.astype(np.int32, copy=False)

    def _pieces(self, components: Ints, costs: np.ndarray) -> list[Ints]:
        if self.threads == 1:
            return [components]
        own = costs[components]
        count = int(np.clip(own.sum() // _SMALLEST_PIECE, 1, _PIECES_A_THREAD * self.threads))
        return runs_of(components, own, count)

    @cached_property
    def _lanes(self) -> list["Searcher"]:
        """They work on different components, so one state serves them all."""
        lanes = [Searcher(self.landscape, 1) for _ in range(self.threads)]
        self._state(0)
        for lane in lanes:
            lane._states, lane.spare = self._states, self.spare
        return lanes

    @cached_property
    def _helpers(self) -> ThreadPoolExecutor:
        """Kept, as starting threads for each batch is slow. They end with this searcher."""
        return ThreadPoolExecutor(self.threads - 1)

    @cached_property
    def spare(self) -> tuple[Best, Floats]:
        """An answer and unary scores, for work that leaves nothing in them."""
        return self.nothing(), np.zeros(len(self.landscape.cells))

    @cached_property
    def features(self) -> Totals:
        """Room to add up one component's features, which must be left at 0."""
        weights = self.landscape.starts[-1]
        touched = np.empty(2 * weights + 2 * len(self.graph.hinges.rules), np.int32)
        return Totals(np.zeros(weights), NO_FLOATS, touched, np.zeros(1, np.int64))

    @cached_property
    def _runs(self) -> tuple[Ints, Ints]:
        sizes = np.diff(self.graph.units.firsts)
        return self.graph.units.firsts[:-1][sizes > 0], sizes[sizes > 0]

    def _entries(self, section: int) -> np.ndarray:
        """By component, roughly the scores that its linking (0) or unary (1) factors hold."""
        cells, units = np.diff(self.landscape.cell_spans), np.diff(self.graph.units.spans)
        sorts: tuple[Tables | Hinges, ...] = (self.graph.tables, self.graph.hinges)
        tables, hinges = (np.diff(part.firsts[part.spans])[section::2] for part in sorts)
        return cells + hinges + tables * (cells / np.maximum(units, 1))

    @cached_property
    def climb_costs(self) -> np.ndarray:
        """By component, roughly the work of one climb."""
        return 4 * self._entries(0)

    @cached_property
    def unary_costs(self) -> np.ndarray:
        return self._entries(1) / 8

    def _state(self, lane: int) -> State:
        """The lane's shared arrays, with fresh ones for one call."""
        graph, rules = self.graph, len(self.landscape.program.rules)
        cells, units = len(graph.units.owners), len(graph.units.kinds)
        own: dict[str, Any] = {
            "emphasis": np.zeros(rules + 8)[:rules],  # padded, or threads would share cache lines
            "sums": np.zeros(16),
            "counts": np.zeros(16, np.int64),
            "broken": np.zeros(4 * LONGEST_ATTEMPT, np.int32),
            "trail": np.zeros(2 * LONGEST_ATTEMPT + 4, np.int32),
        }
        if lane == len(self._states):
            sizes = dict.fromkeys(
                ("on", "drafted", "field", "relief", "noise", "chances", "moved"), cells
            )
            sizes |= {"distances": len(graph.hinges.rules), "winners": 2 * units}
            layout: Any = layout_of(State)
            fields = zip(State._fields, layout.fields, strict=True)
            arrays = (np.zeros(sizes.get(name, units), array.dtype) for name, array in fields)
            self._states.append(State._make(arrays))
        return self._states[lane]._replace(**own)


def runs_of(components: Ints, costs: np.ndarray, count: int) -> list[Ints]:
    """The components in `count` runs of about equal cost."""
    limits = costs.sum() * np.arange(1, count) / count
    return np.split(components, np.searchsorted(np.cumsum(costs) - costs / 2, limits))


def _factor_scores(searcher: Searcher, components: Ints, vector: Floats, on: Flags) -> Floats:
    scores = np.zeros(len(searcher.landscape.program.rules))
    totals = Totals(scores, vector, NO_INTS, np.zeros(1, np.int64))
    score_rules(searcher.graph, components, on, searcher.labels(on), totals, NO_FLOATS)
    return scores


def _rule_parts(searcher: Searcher, components: Ints, goal: Goal, best: Best) -> Floats:
    parts = np.zeros((len(components), len(searcher.landscape.program.rules) + 1))
    totals = Totals(parts.ravel(), goal.vector, NO_INTS, np.zeros(1, np.int64))
    score_rules(searcher.graph, components, best.on, best.chosen, totals, goal.unary)
    return parts
