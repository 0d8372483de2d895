"""A predictor answers in any state, and starts from its answer in another."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, Protocol

import numpy as np

from pslpy.acquisition.layout import Layout, linked_pairs
from pslpy.acquisition.market import Market
from pslpy.arrays import Flags, Floats, Ints
from pslpy.data.keys import find_rows, group_rows
from pslpy.grounding.database import Database
from pslpy.grounding.grounder import ground
from pslpy.grounding.program import GroundProgram, Weights
from pslpy.grounding.regrounding import reground
from pslpy.inference import admm
from pslpy.inference.carrying import carried
from pslpy.inference.problem import prepare
from pslpy.inference.search.rgs import Found
from pslpy.inference.settings import ROUGH, Admm
from pslpy.inference.solution import Solution, Start
from pslpy.learning.slots import encoded, table_of
from pslpy.learning.structured.memory import saved_numbers
from pslpy.learning.tables import Tables, rule_name

_DIGITS = 3  # beyond these, a score tells only where the solver stopped


class Whole(NamedTuple):
    """All the groundings of one state, to explain its answer by."""

    program: GroundProgram
    weights: list[Floats]
    found: Found | None


class Ending(NamedTuple):
    """What a result needs to know about a guess."""

    program: GroundProgram  # it may lack the groundings that only `potentials` counts
    solution: Solution
    potentials: int
    whole: Callable[[], Whole]
    found: Found | None = None  # under search


class Guess(NamedTuple):
    """An answer in one state. The arrays after `state` go by variable."""

    state: Flags
    values: Floats
    scores: Floats  # how much the model wants each atom, given the others
    alone: Floats | None  # and by the evidence alone, if the solver can tell
    warm: Any  # for the predictor's next call
    ending: Callable[[], Ending]
    hopeless: bool  # the hard rules are proven not to hold, and evidence only adds groundings


class Predictor(Protocol):
    market: Market
    layout: Layout

    @property
    def free(self) -> GroundProgram: ...

    def guess(self, state: Flags, after: Guess | None = None, *, rough: bool = False) -> Guess: ...


def is_broken(program: GroundProgram) -> bool:
    return bool(program.broken) and not program.database.dataset.java


class Keyed:
    """A model's weights, looked up in the codes of one store."""

    def __init__(self, database: Database, tables: Tables, name: str = "weights") -> None:
        self._database, self._tables, self._name = database, tables, name
        self._sorted: dict[int, tuple[Ints, Floats]] = {}

    def of_rule(self, at: int, keys: Ints | None) -> Floats:
        rule = self._database.model.rules[at]
        written = np.inf if rule.weight is None else rule.weight
        if keys is None:
            if (name := f"{rule_name(rule)}.{self._name}") in self._tables:
                return saved_numbers(self._tables, name, 1)
            return np.array([written])
        if at not in self._sorted:
            none = np.empty((len(keys), 0), object), np.empty(0)
            texts, own = table_of(rule, self._tables, self._name) or none
            codes, rank = group_rows(encoded(self._database.store, texts))
            weights = np.full(codes.shape[1] + 1, written)
            weights[rank] = own
            self._sorted[at] = codes, weights
        codes, weights = self._sorted[at]
        return weights[find_rows(codes, keys)]

    def of(self, program: GroundProgram) -> list[Floats]:
        return [self.of_rule(at, program.keys.get(at)) for at in range(len(program.rules))]


class Convex:
    """ADMM. A purchase is ground as any new evidence is, and the solve goes on from the last."""

    def __init__(self, market: Market, tables: Tables, settings: Admm) -> None:
        self.market, self._settings = market, settings
        self.free, self._weights = self._ground(market.empty), Keyed(market.empty, tables)
        self.layout = Layout(market, self._links(self.free))

    def guess(self, state: Flags, after: Guess | None = None, *, rough: bool = False) -> Guess:
        program, start = after.warm if after else (self.free, None)
        if (state != after.state).any() if after else state.any():
            program, start = self._reground(program, self.market.database(state), start)
        weights = self._weights.of(program)
        solution = self._solve(program, weights, ROUGH if rough else self._settings, start)
        warm = program, solution.next_start
        values = solution.values
        scores = np.where(self.layout.exclusive, values, 2 * values - 1).round(_DIGITS)
        whole = Whole(program, weights, None)
        ending = Ending(program, solution, sum(program.counts), lambda: whole)
        hopeless = solution.status == "infeasible" or is_broken(program)
        return Guess(state, values, scores, None, warm, lambda: ending, hopeless)

    def _ground(self, database: Database) -> GroundProgram:
        return ground(database)

    def _links(self, program: GroundProgram) -> Iterable[np.ndarray]:
        return [linked_pairs(program)]

    def _reground(
        self, program: GroundProgram, database: Database, start: Start | None
    ) -> tuple[GroundProgram, Start | None]:
        update = reground(program, database, start.duals if start else None)
        return update.program, carried(start, update) if start else None

    def _solve(
        self, program: GroundProgram, weights: Weights, settings: Admm, start: Start | None
    ) -> Solution:
        threads = program.database.store.threads
        return admm.solve(prepare(program), weights, settings, start=start, threads=threads)
