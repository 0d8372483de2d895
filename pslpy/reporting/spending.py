"""What a page says about purchases."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from pslpy.reporting import charts
from pslpy.reporting.answer import Columns


class Spending(NamedTuple):
    cost: float
    full_cost: float
    steps: Sequence[Mapping[str, Any]]  # any metric comes last
    purchases: Columns
    curve: Mapping[str, list] | None  # a row for each step of each strategy

    def chart(self) -> charts.Chart | None:
        """The metric against the cost: of each strategy, or else of this run alone."""
        own = {name: [step[name] for step in self.steps] for name in self.steps[0]}
        curve = self.curve or {"strategy": ["this run"] * len(self.steps), **own}
        if (metric := list(curve)[-1]) == "share":
            return None
        series = {
            name.replace("_", " "): [
                score if strategy == name else float("nan")
                for strategy, score in zip(curve["strategy"], curve[metric], strict=True)
            ]
            for name in dict.fromkeys(curve["strategy"])
        }
        spent = [100 * share for share in curve["share"]]
        return charts.line_chart(metric.capitalize(), "% of the full cost", spent, series)
