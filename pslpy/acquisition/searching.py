"""The predictor under `rgs`. A purchase is searched only in the components that it touches.

A rule is *local* if each grounding holds one target, and that target names the bought part. It then
only adds to that target's own score, so the program is laid out once, and a state picks the scores.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from pslpy.acquisition.layout import Layout, linked_pairs, position_of
from pslpy.acquisition.market import Market
from pslpy.acquisition.masking import costed_atoms
from pslpy.acquisition.predictor import Ending, Guess, Keyed, Whole, is_broken
from pslpy.arrays import Flags, Floats, Ints, Longs
from pslpy.grounding.database import Database
from pslpy.grounding.grounder import ground
from pslpy.grounding.program import Block, GroundProgram
from pslpy.grounding.sums import has_sum
from pslpy.grounding.tabled import Tabled, ground_tables, plan_tables
from pslpy.inference.search import rgs
from pslpy.inference.search.restarts import Best
from pslpy.inference.search.searcher import Searcher
from pslpy.inference.search.strategy import Strategy
from pslpy.inference.settings import Rgs
from pslpy.language.model import Rule
from pslpy.learning.structured.memory import saved_alpha, saved_guide
from pslpy.learning.tables import Tables

_Route = tuple[str, str, int]  # a costed predicate, a target, and its argument that is the part


class _Channel(NamedTuple):
    """What the local rules of one route add up to, by variable."""

    items: Longs  # whose purchase brings it, or -1
    scores: Floats  # (2, variables): for being true, by the weights and by the classifier
    resting: Floats  # the energy of being false


class _Terrain(NamedTuple):
    """The groundings that are laid out."""

    searcher: Searcher
    vector: Floats
    unary: Floats  # (2, cells), as in a channel


class Searched:
    """`searcher_on` grounds a database, and lays it out."""

    def __init__(
        self,
        market: Market,
        tables: Tables,
        settings: Rgs,
        seed: int,
        searcher_on: Callable[[Database], Searcher],
    ) -> None:
        self.market, self._seed, self._searcher_on = market, seed, searcher_on
        searcher = searcher_on(empty := market.empty)
        self.free = searcher.landscape.program
        self.layout = Layout(market, searcher.ask(_links, searcher.everything))
        self._weights = [Keyed(empty, tables)] * 2
        if any(name.endswith(".classifier") for name in tables):
            self._weights[1] = Keyed(empty, tables, "classifier")
        alpha = saved_alpha(tables) if settings.alpha == "auto" else settings.alpha
        guide = saved_guide(self.free, tables) if settings.amortized else None
        self._strategy = Strategy(np.empty(0), alpha, settings.restarts, guide)
        rules = enumerate(empty.model.rules)
        routes = {at: _route(empty, rule) for at, rule in rules if costed_atoms(empty.model, rule)}
        self._local = all(routes.values())
        self._routes = {at: route for at, route in routes.items() if route and self._local}
        self._plans = plan_tables(empty, self._routes)
        self._channels = {route: self._channel(route) for route in self._routes.values()}
        self._grounded, self._potentials = market.nothing(), 0
        self._terrain = self._terrain_of(searcher)

    def prepare(self, state: Flags) -> None:
        """Ground the local rules for the items that are new, and for no others."""
        if not (self._routes and (new := state & ~self._grounded).any()):
            return
        database = self.market.database(new)
        written_out = self._routes.keys() - self._plans.keys()
        program = ground(database, skip=set(range(len(database.model.rules))) - written_out)
        self._potentials += sum(program.counts)
        for at in written_out:
            self._add_blocks(program, at)
        for at, tabled in ground_tables(database, self._plans).items():
            self._potentials += tabled.count()
            self._add_table(tabled, at)
        self._grounded = self._grounded | new

    def guess(self, state: Flags, after: Guess | None = None, *, rough: bool = False) -> Guess:
        self.prepare(state)
        terrain = self._terrain
        if not self._local and state.any():
            terrain = self._terrain_of(self._searcher_on(self.market.database(state)))
        searcher, landscape = terrain.searcher, terrain.searcher.landscape
        shown = np.append(state, False)
        channels = [(channel, shown[channel.items]) for channel in self._channels.values()]
        added = sum((own.scores * on for own, on in channels), np.zeros_like(terrain.unary))
        unary, seeds = terrain.unary + added.take(landscape.variables, axis=1)
        goal = searcher.goal(terrain.vector, unary, float(np.abs(added[0]).max(initial=0)))
        strategy = self._strategy._replace(seeds=seeds)
        strategy = strategy._replace(alpha=1.0, guide=None) if rough else strategy
        best, touched, climbs = searcher.nothing(fields=True), searcher.everything, searcher.climbs
        seed, impossible = self._seed + int(state.sum()), touched[:0]
        if after:
            touched = self._touched(terrain, state != after.state)
            start = searcher.plan_at(after.values[landscape.variables] > 0)
            best = _reopened(after.warm, touched) if self._local else best
            searcher.search(goal, start, best, touched if self._local else None)
        if not landscape.fault:
            strategy.search(searcher, goal, seed, best, touched)
        if best.violations.any() and not landscape.fault:
            mended = rgs.solve(
                searcher, goal, strategy, seed, best.on[landscape.cells].astype(float)
            )
            start, impossible = searcher.plan_at(mended.on), mended.impossible
            best = searcher.search(goal, start, searcher.nothing(fields=True))
        found = rgs.Found(searcher, goal, best.on, searcher.climbs - climbs, impossible)
        potentials = self._potentials

        def whole() -> Whole:
            searcher = self._searcher_on(self.market.database(state))
            program, (_, vector, (unary, _)) = (
                searcher.landscape.program,
                self._terrain_of(searcher),
            )
            on = found.values[searcher.landscape.variables] > 0
            again = rgs.Found(searcher, searcher.goal(vector, unary), on, found.climbs, impossible)
            return Whole(program, self._weights[0].of(program), again)

        def ending() -> Ending:
            energy = sum(own.resting @ on for own, on in channels) - added[0] @ found.values
            solution = found.solution()
            solution = replace(solution, objective=float(solution.objective + energy))
            program = landscape.program
            return Ending(program, solution, sum(program.counts) + potentials, whole, found)

        cells = landscape.cells
        hopeless = bool(landscape.fault or len(impossible)) or is_broken(landscape.program)
        return Guess(state, found.values, best.fields[cells], unary[cells], best, ending, hopeless)

    def _terrain_of(self, searcher: Searcher) -> _Terrain:
        program = searcher.landscape.program
        vectors = [searcher.landscape.vector(weights.of(program)) for weights in self._weights]
        return _Terrain(searcher, vectors[0], np.stack([searcher.unary(v) for v in vectors]))

    def _touched(self, terrain: _Terrain, changed: Flags) -> Ints:
        landscape, layout = terrain.searcher.landscape, self.layout
        variables = [reach.variables[changed[reach.items]] for reach in (layout.own, layout.rival)]
        components = landscape.components[landscape.cells[np.concatenate(variables)]]
        return np.flatnonzero(np.bincount(components)).astype(np.int32)

    def _channel(self, route: _Route) -> _Channel:
        key, target, position = route
        atoms, count = self.market.empty.atoms[target], self.market.empty.variable_count
        items = np.full(count, -1)
        items[atoms.variables] = self.market.items(key, atoms.targets[position])
        return _Channel(items, np.zeros((2, count)), np.zeros(count))

    def _add_blocks(self, program: GroundProgram, at: int) -> None:
        channel, rule = self._channels[self._routes[at]], program.rules[at]
        tables = [weights.of_rule(at, program.keys.get(at)) for weights in self._weights]
        count = len(channel.items)
        for block in (block for block in program.blocks if block.rule == at):
            off, on = _penalties(rule, block)
            for row, table in enumerate(tables):
                weights, variables = (
                    table[block.slots] if rule.per else table,
                    block.variables[:, 0],
                )
                channel.scores[row] += np.bincount(variables, weights * (off - on), count)
                if row == 0:
                    channel.resting[:] += np.bincount(variables, weights * off, count)

    def _add_table(self, tabled: Tabled, at: int) -> None:
        channel, (axis,) = self._channels[self._routes[at]], tabled.axes
        used, rows = np.unique(tabled.row_groups[0], return_inverse=True)
        evidence = csr_array(
            (tabled.penalties, (rows, tabled.row_keys)), (len(used), tabled.shape[0])
        )
        variables, paid_if_false = (
            axis.groups.ids[used],
            axis.positive and not axis.groups.exclusive,
        )
        for row, weights in enumerate(self._weights):
            table = tabled.table(weights.of_rule(at, tabled.slots[0]))
            energies = evidence @ table.reshape(tabled.shape)
            channel.scores[row, variables] += energies if paid_if_false else -energies
            if row == 0 and paid_if_false:
                channel.resting[variables] += energies


def _links(searcher: Searcher, _: Ints) -> np.ndarray:
    return linked_pairs(searcher.landscape.program)


def _route(database: Database, rule: Rule) -> _Route | None:
    """None unless the rule is local."""
    model = database.model
    parts = {
        (atom.predicate, atom.arguments[model.costs[atom.predicate].position])
        for atom in costed_atoms(model, rule)
    }
    targets = [term.atom for term in rule.terms if database.atoms[term.atom.predicate].open]
    if rule.hard or has_sum(rule) or len(parts) > 1 or len(targets) != 1:
        return None
    ((key, part),), (target,) = parts, targets
    position = position_of(target, part)
    return None if position is None else (key, target.predicate, position)


def _penalties(rule: Rule, block: Block) -> Iterator[Floats]:
    """With the block's one variable false, and true."""
    for distances in (block.constants, block.constants + block.coefficients[:, 0]):
        yield (np.abs(distances) if rule.equality else distances.clip(0)) ** (1 + rule.squared)


def _reopened(best: Best, components: Ints) -> Best:
    """A copy in which any answer beats that of these components."""
    best = Best._make(array.copy() for array in best)
    best.scores[components], best.violations[components] = -np.inf, np.inf
    return best
