"""A searcher whose factors are on the workers. It sends each only its own components' numbers."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from distributed import Future

from pslpy.arrays import Floats, Ints
from pslpy.cluster.components import DealtProgram, Shard
from pslpy.inference.search.forms import members
from pslpy.inference.search.landscape import Landscape, Ties
from pslpy.inference.search.restarts import Best, Plan
from pslpy.inference.search.searcher import Outcome, Searcher
from pslpy.inference.search.state import B_CUBED, Goal
from pslpy.inference.search.strategy import Strategy
from pslpy.learning.structured.examples import Examples

# What these arrays go by. Any other argument is sent whole.
_AXES: dict[type, dict[str, str]] = {
    Goal: {"unary": "cell", "truth": "cell", "sizes": "unit"},
    Plan: {"seeds": "cell", "anchors": "unit"},
    Strategy: {"seeds": "cell"},
    Best: dict(zip(Best._fields, ("cell", "unit", *["component"] * 3, "cell"), strict=True)),
    Examples: {"on": "cell", "labelled": "cell", "costs": "cell", "weights": "component"}
    | {"truth": "cell", "sizes": "unit"},
}


class _Extent:
    """Some components' places in the arrays of a landscape."""

    def __init__(self, landscape: Landscape, components: Ints) -> None:
        spans = landscape.graph.units.spans
        self._axes = {
            "component": (components, landscape.component_count),
            "unit": (members(spans, components), spans[-1]),
            "cell": (members(landscape.cell_spans, components), len(landscape.cells)),
        }

    def cut(self, whole: Any) -> Any:
        own = {name: array[places] for name, array, places, _ in self._arrays(whole)}
        return whole._replace(**own) if own else whole

    def paste(self, cut: Any, whole: Any) -> None:
        for name, array, places, _ in self._arrays(cut):
            getattr(whole, name)[places] = array

    def padded(self, cut: Any) -> Any:
        """With zeros for the other components."""
        zeros = {name: np.zeros(size, own.dtype) for name, own, _, size in self._arrays(cut)}
        whole = cut._replace(**zeros) if zeros else cut
        self.paste(cut, whole)
        return whole

    def _arrays(self, record: Any) -> Iterator[tuple[str, np.ndarray, np.ndarray, int]]:
        for name, axis in _AXES.get(type(record), {}).items():
            axis = "unit" if name == "truth" and record.loss == B_CUBED else axis
            if len(array := getattr(record, name)):
                yield name, array, *self._axes[axis]


@dataclass(frozen=True)
class _Errand:
    """A class, and no tuple, so that Dask leaves its fields alone."""

    work: Callable
    components: Ints
    given: list

    def __call__(self, searcher: Searcher) -> tuple[Any, int]:
        """The outcome, and the climbs that it took."""
        extent, before = _Extent(searcher.landscape, self.components), searcher.climbs
        outcome = self.work(searcher, self.components, *map(extent.padded, self.given))
        return extent.cut(outcome), searcher.climbs - before


class _Survey(NamedTuple):
    climb_costs: Floats
    resting: Floats


class ClusterSearcher(Searcher):
    def __init__(self, program: DealtProgram, ties: Ties) -> None:
        bare, shards, runs = program.shards.deal(program, ties)
        super().__init__(replace(bare, program=program))
        self._cluster = program.shards.cluster
        self._shards: list[Future] = shards
        self._firsts = [run[0] for run in runs[1:]]
        if shards:
            costs, restings = zip(*self.ask(_survey, self.everything), strict=True)
            self.landscape = replace(self.landscape, resting=np.sum(restings, axis=0))
            vars(self)["climb_costs"] = np.concatenate(costs)

    def ask(self, work: Callable[..., Outcome], components: Ints, *given: Any) -> list[Outcome]:
        return [outcome for _, outcome in self._send(work, components, *given)]

    def unary(
        self, vector: Floats, components: Ints | None = None, to: Floats | None = None
    ) -> Floats:
        goal = self.goal(vector, np.zeros(len(self.landscape.cells)) if to is None else to)
        for extent, scored in self._send(_add_unary, self.chosen(components), goal):
            extent.paste(scored, goal)
        return goal.unary

    def search(
        self, goal: Goal, plan: Plan, best: Best | None = None, components: Ints | None = None
    ) -> Best:
        best = self.nothing() if best is None else best
        for extent, better in self._send(_search, self.chosen(components), goal, plan, best):
            extent.paste(better, best)
        return best

    def _send(self, work: Callable, components: Ints, *given: Any) -> list[tuple[_Extent, Any]]:
        runs = np.split(components, np.searchsorted(components, self._firsts))
        jobs = [(shard, run) for shard, run in zip(self._shards, runs, strict=False) if len(run)]
        if not jobs:  # there is nothing to search, or a structure has no valid answer
            extent = _Extent(self.landscape, components)
            return [(extent, extent.cut(work(self._bare, components, *given)))]
        extents, futures = [_Extent(self.landscape, run) for _, run in jobs], []
        for (shard, run), extent in zip(jobs, extents, strict=True):
            errand = _Errand(work, run, [extent.cut(argument) for argument in given])
            futures.append(self._cluster.submit(Shard.serve, shard, errand))
        outcomes, climbs = zip(*self._cluster.gather(futures), strict=True)
        self.climbs += sum(climbs)
        return list(zip(extents, outcomes, strict=True))

    @cached_property
    def _bare(self) -> Searcher:
        return Searcher(self.landscape)


def _survey(searcher: Searcher, components: Ints) -> _Survey:
    return _Survey(searcher.climb_costs[components], searcher.landscape.resting)


def _add_unary(searcher: Searcher, components: Ints, goal: Goal) -> Goal:
    searcher.unary(goal.vector, components, goal.unary)
    return goal._replace(vector=goal.vector[:0])


def _search(searcher: Searcher, components: Ints, goal: Goal, plan: Plan, best: Best) -> Best:
    return searcher.search(goal, plan, best, components)
