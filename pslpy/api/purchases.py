"""`BudgetResult`: an answer, with what was bought for it."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from pslpy.acquisition.supply import Provider, ProviderError
from pslpy.api.result import Result
from pslpy.arrays import Floats, Longs
from pslpy.errors import PSLError, suggest
from pslpy.reporting.spending import Spending

if TYPE_CHECKING:
    import pandas as pd

    from pslpy.api.budgets import Trip
    from pslpy.api.inspector import Inspector

__all__ = ["BudgetResult", "Provider", "ProviderError", "Step"]

_PURCHASES_SHOWN = 10  # of each step, in a report


class Step(NamedTuple):
    cost: float  # of this step and those before
    values: Floats | None  # None for the one step that buys everything
    items: Longs
    scores: Floats
    margins: Floats
    reasons: Callable[[], Sequence[str]]


class BudgetResult(Result):
    """`plain` holds the values. The groundings behind them are gathered only if asked for."""

    def __init__(
        self, plain: Result, explained: Callable[[], Result], trip: "Trip", steps: Sequence[Step]
    ) -> None:
        vars(self).update(vars(plain))
        self._explain, self._trip, self._steps = explained, trip, steps
        self.cost, self.full_cost = steps[-1].cost, trip.market.full_cost

    @property
    def purchases(self) -> "pd.DataFrame":
        """Each purchase: `step`, `predicate`, `part`, `cost`, `score`, `margin` and `why`."""
        import pandas as pd

        return pd.DataFrame(self._purchases(None)).astype({"part": str, "why": str})

    @property
    def steps(self) -> "pd.DataFrame":
        """For each step: the parts `bought`, the `cost` and `share` so far, and the metric."""
        import pandas as pd

        return pd.DataFrame(self._step_rows())

    @property
    def measured_costs(self) -> dict[str, float]:
        """The milliseconds that each provider has taken for a part."""
        predicates, providers = self._database.model.predicates, self._trip.market.providers
        return {
            predicates[k].name: 1e3 * p.seconds / p.parts for k, p in providers.items() if p.parts
        }

    def curve(
        self, strategies: Iterable[str] | None = None, *, buy: bool = False
    ) -> "pd.DataFrame":
        """The metric against the cost, for the policy and its baselines.

        It needs every value, so providers are asked for the rest, but only with `buy=True`.
        """
        import pandas as pd

        from pslpy.api.budgets import STRATEGIES

        names = tuple([strategies] if isinstance(strategies, str) else strategies or STRATEGIES)
        for name in (name for name in names if name not in STRATEGIES):
            raise PSLError(f"there is no strategy {name}", fix=suggest(str(name), STRATEGIES))
        if not (buy or self._trip.market.in_hand.all()):
            fix = "pass buy=True to pay for it, or see `steps` for this run alone"
            raise PSLError("a curve needs everything that the providers have", fix=fix)
        return pd.DataFrame(self._trip.curve(names))

    def margins(self, name: str) -> "pd.DataFrame":
        return self._explained.margins(name)

    def summary(self) -> dict[str, Any]:
        measured = {"measured_costs": self.measured_costs} if self.measured_costs else {}
        spent = {"cost": self.cost, "full_cost": self.full_cost, "steps": self._step_rows()}
        return super().summary() | spent | measured

    def _step_rows(self) -> list[dict[str, Any]]:
        return [
            {"step": number, "bought": len(step.items), "cost": step.cost}
            | {"share": step.cost / (self.full_cost or 1)}
            | self._trip.score(self._solution.values if step.values is None else step.values)
            for number, step in self._numbered()
        ]

    def _numbered(self) -> Iterable[tuple[int, Step]]:
        return enumerate(self._steps, self._steps[0].values is None)

    def _purchases(self, most: int | None) -> dict[str, np.ndarray]:
        market, model = self._trip.market, self._database.model
        parts = [
            (np.full(len(s.items), at), s.items, s.scores, s.margins, np.array(s.reasons(), object))
            for at, s in self._numbered()
        ]
        steps, items, scores, margins, reasons = (
            np.concatenate([own[:most] for own in column]) for column in zip(*parts, strict=True)
        )
        names = np.array([model.predicates[key].name for key in market.keys], object)
        return {
            "step": steps,
            "predicate": names[market.kinds[items]],
            "part": market.empty.store.decode(market.codes[items]),
            "cost": market.costs[items],
            "score": scores,
            "margin": margins,
            "why": reasons,
        }

    @cached_property
    def _explained(self) -> Result:
        return self._explain()

    @cached_property
    def _inspector(self) -> "Inspector":
        return self._explained._inspector

    def _spending(self) -> Spending:
        steps = self._step_rows()
        compared = self._trip.market.in_hand.all() and bool(self.metrics)
        curve = self._trip.curve() if compared else None
        return Spending(self.cost, self.full_cost, steps, self._purchases(_PURCHASES_SHOWN), curve)
