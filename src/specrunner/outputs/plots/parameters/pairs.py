"""`plot: pairs`: joint draws of a few unknowns, two at a time."""

from collections.abc import Sequence

import numpy as np

from specrunner.errors import NoAnswer
from specrunner.graph.labels import codes_of, levels_of
from specrunner.language.typeset_names import figure_name
from specrunner.outputs.analysis import Analysis
from specrunner.outputs.document.blocks import Block, Note
from specrunner.outputs.document.charts import Chart, Histogram, Panel, Points
from specrunner.outputs.plots.parameters.densities import Window
from specrunner.outputs.plots.subjects import Named, check_subjects, heading, in_scenario, scalars, subjects
from specrunner.spec.outputs import PlotOutput

check = check_subjects

_MOST_UNKNOWNS = 6
_DRAWS = 4000
_POINTS = 1500
_FEW_VALUES = 30


def blocks(analyses: Sequence[Analysis], output: PlotOutput) -> list[Block]:
    shown: list[Block] = [heading(output, "Joint posterior")]
    for analysis, named in zip(analyses, subjects(analyses, output), strict=True):
        if output.of is None:
            declared = {name: x for name, x in named.items() if name in analysis.model.declared}
            many = sum(x.size for x in declared.values()) > _MOST_UNKNOWNS
            named = dict(sorted(declared.items(), key=lambda item: item[1].size * many))
        try:
            shown.append(_chart(analysis, named, in_scenario(analysis, analyses, "Posterior draws, in pairs.")))
        except NoAnswer as reason:
            shown.append(Note(in_scenario(analysis, analyses, str(reason))))
    return shown


def _chart(analysis: Analysis, named: Named, caption: str) -> Chart:
    total, chosen = sum(node.size for node in named.values()), scalars(named, _MOST_UNKNOWNS)
    if len(chosen) < 2:
        raise NoAnswer("A pairs plot needs two unknowns or more.")
    posterior, names = analysis.posterior, list(map(figure_name, chosen))
    draws = posterior.draws(list(map(codes_of, chosen.values())), min(_DRAWS, posterior.draw_count))
    windows, scattered = list(map(_window, draws)), [_jittered(x[:: max(1, len(x) // _POINTS)]) for x in draws]
    panels: list[Panel | None] = []
    for row, column in np.ndindex(len(names), len(names)):
        levels = levels_of(list(chosen.values())[column]) or ()
        x_label, window = names[column] * (row in (column, len(names) - 1)), windows[column]
        if row == column:
            marks = (_histogram(draws[row], window),)
            panels.append(Panel(marks, "", x_label, x_range=window, categories=levels, y_ticks=False))
        elif row > column:
            title, y_label = _rank_correlation(draws[column], draws[row]), names[row] * (column == 0)
            points = (Points(scattered[column], scattered[row]),)
            panels.append(Panel(points, title, x_label, y_label, window, windows[row], levels, y_ticks=len(names) <= 3))
        else:
            panels.append(None)
    caption += " ρ is the rank correlation of the draws."
    if total > _MOST_UNKNOWNS:
        caption += f" These are {len(names)} of {total:,} unknowns; name others with of."
    return Chart("pairs", tuple(panels), caption, len(names))


def _gap(draws: np.ndarray) -> float:
    """Between neighbouring values, if there are few; else 0."""
    values = np.unique(draws[np.isfinite(draws)])
    return float(np.diff(values).min(initial=np.ptp(values) or 1)) if 0 < len(values) <= _FEW_VALUES else 0.0


def _window(draws: np.ndarray) -> Window:
    if not len(finite := draws[np.isfinite(draws)]):
        raise NoAnswer("An expression in the pairs plot is not a finite number in any draw.")
    if gap := _gap(draws):
        return finite.min() - gap / 2, finite.max() + gap / 2
    low, high = np.quantile(finite, [0.025, 0.975])
    return max(finite.min(), low - 0.5 * (high - low)), min(finite.max(), high + 0.5 * (high - low))


def _jittered(draws: np.ndarray) -> np.ndarray:
    return draws + _gap(draws) * np.random.default_rng(len(np.unique(draws))).uniform(-0.25, 0.25, len(draws))


def _histogram(draws: np.ndarray, window: Window) -> Histogram:
    bins = min(100, round((window[1] - window[0]) / gap)) if (gap := _gap(draws)) else 30
    heights, edges = np.histogram(draws[np.isfinite(draws)], bins, window)
    return Histogram(edges, heights)


def _rank_correlation(x: np.ndarray, y: np.ndarray) -> str:
    ranks = [np.sort(v).searchsorted(v, "left") + np.sort(v).searchsorted(v, "right") for v in (x, y)]
    return f"ρ = {round(np.corrcoef(ranks)[0, 1], 2) + 0:.2f}" if all(np.ptp(r) for r in ranks) else ""
