"""The geometry of small charts. The templates draw them as SVG."""

from collections.abc import Mapping, Sequence
from math import ceil, floor, log10
from typing import NamedTuple

import numpy as np

from pslpy.arrays import Floats
from pslpy.reporting.text import figure

LEFT, RIGHT, TOP, BOTTOM = 58.0, 404.0, 10.0, 160.0  # the plot, in a picture of 420 by 200
_MOST_POINTS = 300
_BINS = 20


class Axis(NamedTuple):
    ticks: Floats
    start: float
    stop: float

    def at(self, values: Floats) -> Floats:
        share = (values - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])
        return (self.start + share * (self.stop - self.start)).round(1)

    def marks(self, logarithmic: bool = False) -> list[tuple[float, str]]:
        labels = [f"{10.0**t:g}" if logarithmic else figure(t, digits=7) for t in self.ticks]
        return list(zip(self.at(self.ticks).tolist(), labels, strict=True))


class Chart(NamedTuple):
    title: str
    across: str
    x_marks: list[tuple[float, str]]
    y_marks: list[tuple[float, str]]
    lines: Mapping[str, list[tuple[float, float]]]  # by name
    bars: list[tuple[float, float, float, float, str]]  # x, y, width, height, caption


def line_chart(
    title: str,
    across: str,
    steps: Sequence[float],
    series: Mapping[str, Sequence[float]],
    *,
    logarithmic: bool = False,
) -> Chart | None:
    """None if there is no point to draw."""
    xs, points = np.asarray(steps, float), {}
    for name, values in series.items():
        with np.errstate(divide="ignore", invalid="ignore"):
            ys = np.log10(np.asarray(values, float)) if logarithmic else np.asarray(values, float)
        if len(kept := np.flatnonzero(np.isfinite(ys))):
            kept = kept[np.unique(np.linspace(0, len(kept) - 1, _MOST_POINTS).astype(int))]
            points[name] = xs[kept], ys[kept]
    if not points:
        return None
    heights = np.concatenate([ys for _, ys in points.values()])
    x = Axis(_ticks(0, xs.max(), whole=True), LEFT, RIGHT)
    y = Axis(_ticks(heights.min(), heights.max(), whole=logarithmic), BOTTOM, TOP)
    lines = {
        name: list(zip(x.at(own).tolist(), y.at(ys).tolist(), strict=True))
        for name, (own, ys) in points.items()
    }
    return Chart(title, across, x.marks(), y.marks(logarithmic), lines, [])


def histogram(title: str, values: Floats) -> Chart:
    counts, edges = np.histogram(values.clip(0, 1), _BINS, (0, 1))
    x = Axis(np.linspace(0, 1, 5), LEFT, RIGHT)
    y = Axis(_ticks(0, counts.max(), whole=True), BOTTOM, TOP)
    tops = np.minimum(y.at(counts), BOTTOM - 1)  # a few among many still show
    width = round((RIGHT - LEFT) / _BINS - 1, 1)
    bars = [
        (left, top, width, round(BOTTOM - top, 1), f"{count:,} from {low:g} to {high:g}")
        for left, top, count, low, high in zip(
            x.at(edges), tops, counts, edges, edges[1:], strict=False
        )
        if count
    ]
    return Chart(title, "value", x.marks(), y.marks(), {}, bars)


def _ticks(low: float, high: float, *, whole: bool) -> Floats:
    """About five round numbers that span `low` to `high`."""
    if low == high:
        low, high = min(low, 0), max(high, 0)
    rough = max((high - low) / 4, 1e-5 * abs(high), whole) or 0.25
    unit = 10.0 ** floor(log10(rough))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough)
    first = floor(low / step)
    return np.arange(first, max(ceil(high / step), first + 1) + 1, dtype=float) * step
