"""A chart laid out as a grid of panels, with margins fixed beforehand: a layout engine would draw everything twice."""

import math
from functools import lru_cache
from typing import Any

import numpy as np
from matplotlib import rcParams
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator

from specrunner.language.typeset_names import number_text
from specrunner.outputs.document.charts import Band, Chart, Curve, Histogram, Intervals, Panel, Stems
from specrunner.report.figures.marks import draw_mark, finite, row_labels
from specrunner.report.figures.style import CHARACTER, FONT_SIZE, shortened

# All lengths are in inches.
_WIDTHS = {1: 6.4, 2: 8.0}
_FULL_WIDTH = 8.6
_NARROWEST = 1.5
_LEGEND_ROW = 0.22
_LONGEST_LABEL = 36
_MOST_IN_LEGEND = 30
_MOST_CATEGORIES = 40
_SMALLEST_TITLE = 0.7


type Places = tuple[tuple[float, float, float, float], ...]


def chart_figure(chart: Chart) -> Figure:
    """The chart's figure, which is to be saved at once: the next chart with this layout may be drawn on it."""
    panels = [panel for panel in chart.panels if panel]
    count = max(1, len(chart.panels))
    columns = chart.columns or (count if count <= 3 else 2 if count == 4 else 3 if count <= 9 else 4)
    width = max(_WIDTHS.get(columns, _FULL_WIDTH), _NARROWEST * columns)
    cell_width = width / columns
    left = min(max(map(_left_margin, panels), default=0), 0.55 * cell_width)
    plot_width = cell_width - left - 0.22
    above = 0.32 if any(panel.title for panel in panels) else 0.26
    below = max((_bottom_margin(panel, plot_width) for panel in panels), default=0)
    usual = 2.9 if count == 1 else 1.1 if columns == 1 else min(2.1, max(1.0, 0.7 * plot_width))
    plot_height = max((_forest_height(panel) or usual for panel in panels), default=usual)

    labels = list(dict.fromkeys(mark.label for panel in panels for mark in panel.marks if mark.label))
    texts = [shortened(label, _LONGEST_LABEL) for label in labels[:_MOST_IN_LEGEND]]
    texts = texts if texts != ["posterior"] else []
    legend_rows = math.ceil(len(texts) / max(1, int(width / (max(map(len, texts), default=0) * CHARACTER + 0.6))))
    legend_height = legend_rows * _LEGEND_ROW + 0.08 if texts else 0
    cell_height = above + plot_height + below
    height = legend_height + math.ceil(count / columns) * cell_height

    places = []
    for position, panel in enumerate(chart.panels):
        if panel:
            row, column = divmod(position, columns)
            x, y = column * cell_width + left, height - legend_height - (row + 1) * cell_height + below
            places.append((x / width, y / height, plot_width / width, plot_height / height))
    is_plain = not any(panel.log_x or panel.categories or row_labels(panel) for panel in panels)
    figure = (_emptied if is_plain else _blank)((width, height), tuple(places))
    handles: dict[str, Artist] = {}
    for axes, panel in zip(figure.axes, panels, strict=True):
        for mark in panel.marks:
            handles.setdefault(mark.label, draw_mark(axes, mark, panel))
        _frame(axes, panel, plot_width, plot_height, left)
    if texts:
        shown, across = [handles[label] for label in labels[: len(texts)]], math.ceil(len(texts) / legend_rows)
        legend = figure.legend(shown, texts, loc="upper center", ncols=across, columnspacing=1.4, borderaxespad=0.3)
        for sample in legend.get_lines():
            # The hairlines of traces and replicates would show no colour here.
            sample.set(linewidth=max(1.3, sample.get_linewidth()), alpha=1)
    return figure


def _blank(size: tuple[float, float], places: Places) -> Figure:
    figure = Figure(size)
    for place in places:
        figure.add_axes(place)
    return figure


_kept = lru_cache(maxsize=8)(_blank)


def _emptied(size: tuple[float, float], places: Places) -> Figure:
    """A figure of this layout, as if new. Making axes and ticks is a third of the cost, and a class has hundreds."""
    figure = _kept(size, places)
    figure.legends.clear()
    for axes in figure.axes:
        for artist in [*axes.lines, *axes.collections, *axes.patches, *axes.texts]:
            artist.remove()
        axes.relim()
        axes.set_xmargin(rcParams["axes.xmargin"])
        axes.set_xlim(0, 1, auto=True)
        axes.set_ylim(0, 1, auto=True)
    return figure


def _left_margin(panel: Panel) -> float:
    if rows := row_labels(panel):
        return 0.25 + CHARACTER * min(_LONGEST_LABEL, max(map(len, rows)))
    return 0.22 + (0.38 if panel.y_ticks else 0) + (0.2 if panel.y_label else 0)


def _is_slanted(panel: Panel, width: float) -> bool:
    """Whether the names of the categories are too wide to stand side by side."""
    return len(panel.categories) * (max(map(len, panel.categories), default=0) + 1) * CHARACTER > width


def _bottom_margin(panel: Panel, width: float) -> float:
    slant = 0.7 * CHARACTER * min(16, max(map(len, panel.categories))) if _is_slanted(panel, width) else 0
    return 0.32 + (0.2 if panel.x_label else 0) + slant


def _forest_height(panel: Panel) -> float:
    """The height that a panel's rows of intervals need; 0 if it has none."""
    rows, series = len(row_labels(panel)), sum(isinstance(mark, Intervals) for mark in panel.marks)
    return max(0.8, min(100.0, rows * ((0.22 if rows <= 30 else 0.15) + 0.08 * (series - 1)))) if rows else 0.0


def _frame(axes: Axes, panel: Panel, width: float, height: float, left: float) -> None:
    """Set the panel's title, labels and both axes."""
    room = int(width / CHARACTER)
    # A title may hold numbers, so it is set smaller before any of it is cut.
    shrink = min(1.0, max(_SMALLEST_TITLE, (room + 3) / max(len(panel.title), 1)))
    # With their places given, Matplotlib does not measure every tick to find them.
    axes.set_title(shortened(panel.title, round((room + 3) / shrink)), y=1.0, fontsize=(FONT_SIZE + 1) * shrink)
    axes.set_xlabel(shortened(panel.x_label, room + 4))
    axes.xaxis.set_label_coords(0.5, -(_bottom_margin(panel, width) - 0.22) / height)
    axes.set_ylabel(shortened(panel.y_label, int(height / CHARACTER) + 6))
    axes.yaxis.set_label_coords(-(left - 0.22 if panel.y_ticks else 0.08) / width, 0.5)
    _x_axis(axes, panel, width)
    if rows := row_labels(panel):
        _name_rows(axes, rows, height, int((left - 0.24) / CHARACTER))
    else:
        _y_axis(axes, panel, height)


def _usable(limits: tuple[float, float] | None) -> Any:
    """The limits of an axis, or None if they are absent, equal or not finite."""
    return limits if limits and np.isfinite(finite(limits)).all() and limits[0] != limits[1] else None


def _x_axis(axes: Axes, panel: Panel, width: float) -> None:
    if panel.log_x:
        axes.set_xscale("log")
        axes.xaxis.set_minor_locator(NullLocator())
        axes.xaxis.get_major_locator().set_params(numticks=max(3, int(width * 1.5)))  # type: ignore[call-arg]
        # The usual labels are mathtext, which is slow.
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: number_text(float(f"{value:.3g}"))))
    if limits := _usable(panel.x_range):
        axes.set_xlim(limits)
    elif all(isinstance(mark, Curve | Band) for mark in panel.marks):
        axes.set_xmargin(0)
    if panel.categories:
        step = math.ceil(len(panel.categories) / min(_MOST_CATEGORIES, width / 0.18))
        slant: dict[str, Any] = {"rotation": 40, "ha": "right"} if _is_slanted(panel, width) else {}
        names = [shortened(name, 16 if slant else _LONGEST_LABEL) for name in panel.categories[::step]]
        axes.set_xticks(range(0, len(panel.categories), step), names, **slant)
        axes.set_xlim(-0.6, len(panel.categories) - 0.4)
    elif not panel.log_x:
        stems = [finite(mark.x) for mark in panel.marks if isinstance(mark, Stems)]
        whole = bool(stems) and all((x % 1 == 0).all() for x in stems)
        whole &= not any(isinstance(mark, Curve) for mark in panel.marks)
        axes.xaxis.set_major_locator(_spaced_ticks(*axes.get_xlim(), width, whole))


def _spaced_ticks(low: float, high: float, width: float, whole: bool) -> MaxNLocator:
    """The most ticks whose labels stay apart."""
    for bins in range(7, 0, -1):
        locator = MaxNLocator(bins, steps=[1, 2, 5, 10], integer=whole, min_n_ticks=2)
        ticks = locator.tick_values(low, high)
        characters = min(8, max(len(f"{tick:.7g}") for tick in ticks))
        if (ticks[1] - ticks[0]) / abs(high - low) * width > CHARACTER * (characters + 1.5):
            break
    return locator


def _y_axis(axes: Axes, panel: Panel, height: float) -> None:
    axes.yaxis.set_major_locator(
        MaxNLocator(6 if height > 2 else 4, steps=[1, 2, 5, 10]) if panel.y_ticks else NullLocator()
    )
    axes.spines["left"].set_visible(panel.y_ticks)
    axes.ticklabel_format(axis="y", scilimits=(-3, 5))
    curves = [(mark.role, finite(mark.y)) for mark in panel.marks if isinstance(mark, Curve)]
    has_mass = any(isinstance(mark, Stems | Histogram) for mark in panel.marks)
    is_density = bool(curves) and not panel.y_ticks and not any((y < 0).any() for _, y in curves)
    if limits := _usable(panel.y_range):
        axes.set_ylim(limits)
    elif has_mass or is_density:
        top = axes.get_ylim()[1]
        peak = max((np.nanmax(y, initial=0) for role, y in curves if role == "posterior"), default=0)
        # A prior's spike must not flatten the posterior.
        axes.set_ylim(0, min(top, 3 * peak) if peak > 0 and not has_mass else top)


def _name_rows(axes: Axes, rows: list[str], height: float, room: int) -> None:
    """Write each row's label as plain text, which costs a fifth of what a tick does."""
    axes.yaxis.set_major_locator(NullLocator())
    axes.spines["left"].set_visible(False)
    axes.set_ylim(len(rows) - 0.4, -0.6)
    axes.grid(axis="x", color="#e6e6e6")
    axes.set_axisbelow(True)
    axes.tick_params(labeltop=height > 8 and not axes.get_title())
    look: dict[str, Any] = {"ha": "right", "va": "center_baseline", "transform": axes.get_yaxis_transform()}
    for position in range(0, len(rows), math.ceil(0.14 * len(rows) / height)):
        axes.text(-0.015, position, shortened(rows[position], room), fontsize=FONT_SIZE - 0.5, **look)
