"""`plot: pairs`: joint draws of a few unknowns, two at a time."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from specrunner import budgets
from specrunner.errors import NoAnswer
from specrunner.graph.labels import codes_of, levels_of
from specrunner.language.typeset_names import figure_name
from specrunner.outputs.analysis import Analysis
from specrunner.outputs.document.blocks import Block
from specrunner.outputs.document.charts import Chart, Histogram, Panel, Points
from specrunner.outputs.plots.parameters.densities import Window
from specrunner.outputs.plots.selection import plot_or_note, plot_section, prior_or_posterior, subjects
from specrunner.outputs.subjects import Named, scalar_elements
from specrunner.spec.outputs import PlotOutput

_MOST_UNKNOWNS = 6
_POINTS = 1500
_FEW_VALUES = 30


def blocks(analyses: Sequence[Analysis], output: PlotOutput) -> list[Block]:
    shown: list[Block] = []
    for analysis, named in zip(analyses, subjects(analyses, output), strict=True):
        if output.of is None:
            named = {name: x for name, x in named.items() if name in analysis.model.declared}
            if sum(x.size for x in named.values()) > _MOST_UNKNOWNS:
                named = dict(sorted(named.items(), key=lambda item: item[1].size))
        shown += plot_or_note(analysis, analyses, partial(_plot, analysis, named))
    return plot_section(output, f"Joint {prior_or_posterior(analyses)}", shown, "There is no unknown to show.")


def _plot(analysis: Analysis, named: Named) -> list[Block]:
    """A grid with a histogram of each scalar on the diagonal, and a scatter of each pair below it."""
    total, chosen = sum(node.size for node in named.values()), scalar_elements(named, _MOST_UNKNOWNS)
    if len(chosen) < 2:
        raise NoAnswer("A pairs plot needs two unknowns or more.")
    posterior, names = analysis.posterior, list(map(figure_name, chosen))
    draws = posterior.draws(list(map(codes_of, chosen.values())), min(budgets.PAIRS_PLOT_DRAWS, posterior.draw_count))
    windows, scattered = list(map(_window, draws)), [_jittered(x[:: max(1, len(x) // _POINTS)]) for x in draws]
    panels: list[Panel | None] = []
    for row, column in np.ndindex(len(names), len(names)):
        levels = levels_of(list(chosen.values())[column]) or ()
        x_label = names[column] if row in (column, len(names) - 1) else ""
        window = windows[column]
        if row == column:
            marks = (_histogram(draws[row], window),)
            panels.append(Panel(marks, "", x_label, x_range=window, categories=levels, y_ticks=False))
        elif row > column:
            title, y_label = _rank_correlation(draws[column], draws[row]), names[row] if column == 0 else ""
            points = (Points(scattered[column], scattered[row]),)
            panels.append(Panel(points, title, x_label, y_label, window, windows[row], levels, y_ticks=len(names) <= 3))
        else:
            panels.append(None)
    caption = f"{prior_or_posterior([analysis]).capitalize()} draws, in pairs. ρ is the rank correlation of the draws."
    if total > _MOST_UNKNOWNS:
        caption += f" These are {len(names)} of {total:,} unknowns; name others with of."
    return [Chart("pairs", tuple(panels), caption, len(names))]


def _gap(draws: np.ndarray) -> float:
    """The smallest distance between the values drawn, if there are few of them; else 0."""
    values = np.unique(draws[np.isfinite(draws)])
    return float(np.diff(values).min(initial=np.ptp(values) or 1)) if 0 < len(values) <= _FEW_VALUES else 0.0


def _window(draws: np.ndarray) -> Window:
    finite = draws[np.isfinite(draws)]
    if not len(finite):
        raise NoAnswer("An expression in the pairs plot is not a finite number in any draw.")
    if gap := _gap(draws):
        return finite.min() - gap / 2, finite.max() + gap / 2
    low, high = np.quantile(finite, [0.025, 0.975])
    return max(finite.min(), low - 0.5 * (high - low)), min(finite.max(), high + 0.5 * (high - low))


def _jittered(draws: np.ndarray) -> np.ndarray:
    """The draws, scattered a little if they take few values."""
    return draws + _gap(draws) * np.random.default_rng(len(np.unique(draws))).uniform(-0.25, 0.25, len(draws))


def _histogram(draws: np.ndarray, window: Window) -> Histogram:
    gap = _gap(draws)
    bins = min(100, round((window[1] - window[0]) / gap)) if gap else 30
    heights, edges = np.histogram(draws[np.isfinite(draws)], bins, window)
    return Histogram(edges, heights)


def _rank_correlation(x: np.ndarray, y: np.ndarray) -> str:
    """Spearman's correlation as a title; empty if either does not vary."""
    ranks = [np.sort(v).searchsorted(v, "left") + np.sort(v).searchsorted(v, "right") for v in (x, y)]
    return f"ρ = {round(np.corrcoef(ranks)[0, 1], 2) + 0:.2f}" if all(np.ptp(r) for r in ranks) else ""
