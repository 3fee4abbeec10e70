"""One scalar's distribution as marks: the window that shows it well, its curve and stems, and its interval."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from specrunner.errors import NoAnswer
from specrunner.graph.bounds import value_bounds
from specrunner.graph.nodes import Node
from specrunner.language.typeset_names import number_text
from specrunner.outputs.analysis import Analysis
from specrunner.outputs.document.charts import Band, ChartMark, Curve, Stems
from specrunner.outputs.results import SummaryRow
from specrunner.outputs.summaries.summary import summary_of
from specrunner.posterior.measured import DensityCurve, Marginal, Measured
from specrunner.spec.outputs import PlotOutput

type Window = tuple[float, float]

_FEW_STATES = 30


def summarised(analysis: Analysis, output: PlotOutput) -> dict[str, SummaryRow]:
    """The summary's rows by name. Figures take their medians and intervals from it, so that the two agree."""
    return {row.name: row for row in summary_of(analysis, output.of).rows}


def interval_of(row: SummaryRow, analysis: Analysis) -> Measured:
    """The pieces of the report's kind of interval, in an array of shape (pieces, 2)."""
    interval = analysis.settings.interval_of(row)
    if interval.value is None:
        raise NoAnswer(interval.reason)
    return Measured(np.reshape(interval.value, (-1, 2)), np.asarray(interval.error))


def bulk(marginal: Marginal) -> Window:
    """The window that holds nearly all the mass; but of a heavy tail, little more than the central 95%."""
    far_low, low, high, far_high = (float(marginal.quantile(q).value) for q in (0.0005, 0.025, 0.975, 0.9995))
    if low == high:
        return far_low, far_high
    return max(far_low, low - 0.4 * (high - low)), min(far_high, high + 0.4 * (high - low))


def hull(windows: Iterable[Window]) -> Window:
    """The smallest window that holds them all."""
    lows, highs = zip(*windows, strict=True)
    return min(lows), max(highs)


def width(window: Window) -> float:
    return window[1] - window[0]


def framed(window: Window, nodes: Iterable[Node]) -> Window:
    """The window with a margin, and widened to any end of the nodes' support that is near."""
    nodes = list(nodes)
    support, (low, high) = hull(map(value_bounds, nodes)), window
    unknowns = [unknown.symbol for node in nodes for unknown in node.unknowns]
    countable = all(symbol.discrete for symbol in unknowns)
    listed = all(symbol.states and symbol.states.size <= _FEW_STATES for symbol in unknowns)
    span = width(window) or abs(low) or 1.0
    if width(support) <= 4 * width(window) or (countable and width(support) <= _FEW_STATES):
        return support
    if listed and math.isfinite(width(support)):
        return support
    return (
        support[0] if low - support[0] < 0.35 * span else low - 0.05 * span,
        support[1] if support[1] - high < 0.35 * span else high + 0.05 * span,
    )


def shape_marks(shape: DensityCurve, **look: Any) -> list[ChartMark]:
    """A curve for the density and stems for the point masses, whichever the shape has."""
    marks: list[ChartMark] = [Curve(shape.x, shape.density, **look)] if len(shape.x) else []
    return [*marks, Stems(shape.values, shape.masses, **look)] if len(shape.values) else marks


def shading(shape: DensityCurve, pieces: np.ndarray, **look: Any) -> list[ChartMark]:
    """A band under the density for each piece of an interval."""
    bands: list[ChartMark] = []
    for low, high in pieces if len(shape.x) else ():
        low, high = max(low, shape.x[0]), min(high, shape.x[-1])
        if low < high:
            x = np.concatenate([[low], shape.x[(shape.x > low) & (shape.x < high)], [high]])
            bands.append(Band(x, 0, np.interp(x, shape.x, shape.density), **look))
    return bands


def inner_peak(shape: DensityCurve, margin: float) -> float:
    """The greatest density, leaving out this share of the window at each end."""
    edge = margin * np.ptp(shape.x)
    inside = (shape.x >= shape.x[0] + edge) & (shape.x <= shape.x[-1] - edge)
    return float(np.nan_to_num(shape.density[inside], posinf=1e300).max(initial=0))


def heights(shapes: Sequence[DensityCurve], priors: Sequence[DensityCurve] = ()) -> Window | None:
    """A range for the y axis of densities, which neither a pole at an end nor a prior's spike may flatten."""

    def peak(shape: DensityCurve) -> float:
        density = np.nan_to_num(shape.density, posinf=1e300)
        if 1 < density.argmax() < len(density) - 2:
            return float(density.max())
        return float(min(density.max(), 1.6 * inner_peak(shape, 0.01) or math.inf))

    top, prior_top = (max((peak(shape) for shape in own if len(shape.x)), default=0) for own in (shapes, priors))
    return (0, 1.06 * max(top, min(prior_top, 2.5 * top))) if top > 0 else None


def _short_number(value: float, unit: float) -> str:
    """The value down to the leading digit of `unit`; but a small value that is not zero keeps two digits."""
    if not value or not math.isfinite(value) or not 0 < unit < math.inf:
        return number_text(float(f"{value:.6g}"))
    place = math.floor(math.log10(unit))
    if -6 <= place <= 0 and abs(value) >= unit:
        return f"{value:.{-place}f}"
    return number_text(float(f"{value:.{min(12, max(2, math.floor(math.log10(abs(value))) - place + 1))}g}"))


def interval_text(interval: Measured) -> str:
    """The interval for a panel's title, such as "0.12 to 0.48", with as many digits as its width calls for."""
    unit = max(np.ptp(interval.value) / 50, float(np.max(np.nan_to_num(interval.error))))
    pieces = [dict.fromkeys(_short_number(float(end), unit) for end in piece) for piece in interval.value]
    return ", ".join(" to ".join(piece) for piece in pieces)
