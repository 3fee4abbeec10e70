"""Each kind of mark, drawn on one panel."""

from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba

from specrunner.outputs.document.charts import (
    Band,
    ChartMark,
    Curve,
    Histogram,
    Intervals,
    Panel,
    Points,
    ReferenceLine,
    Stems,
)
from specrunner.report.figures.style import FONT_SIZE, colour, line, marker, shortened

_ENVELOPE_STEPS, _FEWEST_IN_TRACE = 400, 200


def finite(values: Any) -> np.ndarray:
    """The values as an array of floats, with NaN for any that Matplotlib cannot draw."""
    array = np.atleast_1d(np.asarray(values, dtype=float))
    # Matplotlib's own arithmetic overflows near the largest doubles.
    return np.where(np.abs(array) < 1e300, array, np.nan)


def row_labels(panel: Panel) -> list[str]:
    return list(dict.fromkeys(row for mark in panel.marks if isinstance(mark, Intervals) for row in mark.rows))


def draw_mark(axes: Axes, mark: ChartMark, panel: Panel) -> Artist:
    """Draw the mark, and return what stands for it in a legend."""
    match mark:
        case Curve():
            return _curve(axes, mark)
        case Band(x, low, high, steps):
            shade = to_rgba(colour(mark), 0.2)
            step: Any = "post" if steps else None
            return axes.fill_between(finite(x), finite(low), finite(high), step=step, facecolor=shade, linewidth=0)
        case Histogram(edges, heights):
            shade = to_rgba(colour(mark), 0.35)
            return axes.stairs(finite(heights), finite(edges), fill=True, facecolor=shade, linewidth=0)
        case Stems():
            return _stems(axes, mark, panel)
        case Points():
            return _points(axes, mark)
        case Intervals():
            return _intervals(axes, mark, panel)
        case ReferenceLine(at, horizontal):
            return (axes.axhline if horizontal else axes.axvline)(finite(at)[0], **line(mark))
    raise TypeError(f"cannot draw {type(mark).__name__}")


def _curve(axes: Axes, curve: Curve) -> Artist:
    x, rows, look = finite(curve.x), np.atleast_2d(finite(curve.y)), line(curve)
    if len(x) > _FEWEST_IN_TRACE and not curve.steps and np.abs(np.diff(rows)).mean() > 0.02 * np.ptp(rows):
        # A trace: its least and greatest value in each narrow strip look the same as all of its values.
        starts = np.linspace(0, len(x), min(len(x) // 2, _ENVELOPE_STEPS), endpoint=False).astype(int)
        extremes = [extreme.reduceat(rows, starts, axis=1) for extreme in (np.minimum, np.maximum)]
        x, rows = np.repeat(x[starts], 2), np.stack(extremes, axis=-1).reshape(len(rows), -1)
        look |= {"linewidth": 0.5, "alpha": 0.6}
    if len(rows) > 1:
        # One line with gaps is much quicker than many.
        x, rows = np.tile(np.append(x, np.nan), len(rows)), np.pad(rows, ((0, 0), (0, 1)), constant_values=np.nan)
        look |= {"linewidth": 0.6, "alpha": 0.55, "zorder": 1.5}
    return axes.plot(x, rows.ravel(), drawstyle="steps-post" if curve.steps else "default", **look)[0]


def _offset(mark: ChartMark, panel: Panel) -> tuple[float, int]:
    """Where the mark sits among those of its kind, within -0.5 to 0.5, and how many they are."""
    peers = [other for other in panel.marks if type(other) is type(mark)]
    return (peers.index(mark) + 0.5) / len(peers) - 0.5, len(peers)


def _segments(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """One coordinate of many separate segments, as a single line with gaps."""
    return np.column_stack([start, end, np.full(len(start), np.nan)]).ravel()


def _stems(axes: Axes, stems: Stems, panel: Panel) -> Artist:
    x, mass = finite(stems.x), finite(stems.mass)
    offset, count = _offset(stems, panel)
    place: dict[str, Any] = {}
    if any(isinstance(mark, Curve) and mark.role == stems.role for mark in panel.marks):
        # Mass and density have different units: the stem is drawn against the panel's height, and labelled.
        place, mass_shown = {"transform": axes.get_xaxis_transform()}, 0.9 * mass
        axes.update_datalim([(at, 0) for at in x], updatey=False)
        for at, value in zip(x[:8], mass[:8], strict=False):
            side = "right" if offset < 0 else "left"
            axes.text(
                at, 0.9 * value + 0.02, f"\u00a0{value:.2g}\u00a0", color=colour(stems), ha=side, va="bottom", **place
            )
    else:
        positions = np.unique(np.concatenate([finite(mark.x) for mark in panel.marks if isinstance(mark, Stems)]))
        gap = np.nanmin(np.diff(positions)) if len(positions) > 1 else 1.0
        x, mass_shown = x + offset * gap * min(0.2 * count, 0.8), mass
    crowded = len(x) * count > 60
    look: dict[str, Any] = {"color": colour(stems), "linewidth": 1.0 if crowded else 2.0}
    axes.plot(_segments(x, x), _segments(np.zeros_like(mass), mass_shown), solid_capstyle="butt", **look, **place)
    size = 2 if crowded else 5
    return axes.plot(x, mass_shown, marker(stems), color=colour(stems), markersize=size, **place)[0]


def _points(axes: Axes, points: Points) -> Artist:
    x, y = finite(points.x), finite(points.y)
    size, alpha = (4.5, 0.85) if len(x) <= 200 else (2.5, 0.4) if len(x) <= 5000 else (1.5, 0.2)
    for position, name in points.names:
        place = (x[position], y[position])
        axes.annotate(shortened(name, 20), place, (4, 3), textcoords="offset points", fontsize=FONT_SIZE - 1)
    return axes.plot(x, y, marker(points), color=colour(points), markersize=size, markeredgewidth=0, alpha=alpha)[0]


def _intervals(axes: Axes, intervals: Intervals, panel: Panel) -> Artist:
    positions = {label: position for position, label in enumerate(row_labels(panel))}
    y = np.array([positions[row] for row in intervals.rows]) + 0.7 * _offset(intervals, panel)[0]
    ends = _segments(finite(intervals.low), finite(intervals.high))
    axes.plot(ends, _segments(y, y), color=colour(intervals), linewidth=1.6, solid_capstyle="butt")
    return axes.plot(finite(intervals.centre), y, marker(intervals), color=colour(intervals), markersize=4)[0]
