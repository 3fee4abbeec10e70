"""`plot: ppc` and `plot: prior_predictive`: the data beside replicates from the posterior, or from the prior."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from specrunner.graph import elementwise as op
from specrunner.graph.arrays import element
from specrunner.graph.bounds import value_bounds
from specrunner.language.typeset_names import figure_name
from specrunner.model.records import Observation
from specrunner.outputs.analysis import Analysis
from specrunner.outputs.document.blocks import Block, Note, Prose, ResultName, Table
from specrunner.outputs.document.charts import Band, Chart, ChartMark, Curve, Panel, Points, ReferenceLine
from specrunner.outputs.plots.parameters import densities
from specrunner.outputs.plots.predictive import own_statistics
from specrunner.outputs.plots.predictive.discrepancies import TAIL_HEADERS, Simulation, simulate, statistics_table
from specrunner.outputs.plots.predictive.kaplan_meier import kaplan_meier, lifetimes
from specrunner.outputs.plots.predictive.responses import ObservedSeries, responses_of
from specrunner.outputs.plots.selection import lines_of, plot_or_note, plot_section
from specrunner.outputs.responses.observed import has_lag
from specrunner.outputs.results import interval_name
from specrunner.posterior.estimate import Estimate
from specrunner.posterior.from_draws.smoothing import KernelSmoother
from specrunner.posterior.interface import Posterior
from specrunner.spec.outputs import PlotOutput

_CURVES = 40
_FURTHEST = 1000  # from the data, in their ranges
_MOST_COUNTED_VALUES = 40
_MOST_ROWS_SHOWN = 120
_MOST_COMPONENTS = 12
_FEWEST_FOR_A_SHAPE = 8


def check(analyses: Sequence[Analysis], output: PlotOutput) -> None:
    _lines(analyses, output)
    own_statistics.statistics_of(analyses, output)


def _lines(analyses: Sequence[Analysis], output: PlotOutput) -> list[tuple[Analysis, Observation]]:
    """The likelihood lines to show whole: none if `of` holds only statistics."""
    names = tuple(each for each in output.of or () if not own_statistics.is_statistic(each, analyses))
    return lines_of(analyses, output.model_copy(update={"of": names})) if names or not output.of else []


def blocks(analyses: Sequence[Analysis], output: PlotOutput) -> list[Block]:
    shown: list[Block] = []
    for analysis, line in _lines(analyses, output):
        plot = partial(_line_blocks, analysis, line, output)
        shown += plot_or_note(analysis, analyses, plot, f"{line.name} cannot be replicated.")
    for analysis, written, nodes in own_statistics.statistics_of(analyses, output):
        source = analysis.posterior if output.plot == "ppc" else analysis.prior
        plot = partial(own_statistics.blocks, f"{output.plot}-statistic", written, nodes, source)
        shown += plot_or_note(analysis, analyses, plot, f"{written.source} cannot be replicated.")
    title = "Posterior predictive check" if output.plot == "ppc" else "Prior predictive check"
    return plot_section(output, title, shown, "There are no data to set beside the model's predictions.")


def _line_blocks(analysis: Analysis, line: Observation, output: PlotOutput) -> list[Block]:
    source = analysis.posterior if output.plot == "ppc" else analysis.prior
    name, responses = f"{output.plot}-{line.name}", responses_of(analysis.model, line)
    present = [response for response in responses[:_MOST_COMPONENTS] if not np.isnan(response.observed).all()]
    if len(responses[0].observed) == 1:
        shown = _single_values(name, present, source)
    else:
        pairs = zip(present, simulate(present, source) if present else [], strict=True)
        shown = [block for pair in pairs for block in _series(name, *pair, analysis.settings.level)]
    if len(responses) > _MOST_COMPONENTS:
        shown.append(Note(f"Only the first {_MOST_COMPONENTS} components of {line.name} are shown."))
    return shown


def _single_values(name: str, responses: list[ObservedSeries], source: Posterior) -> list[Block]:
    """For a single observation: its predictive distribution and tail probabilities, which may be exact."""
    panels = []
    rows: list[tuple[Prose, ...]] = []
    for response in responses:
        value, codes = float(response.observed[0]), list(response.categories)
        replicate = element(response.replicate, [0] * len(response.replicate.axes))
        marginal = source.marginal(replicate, rough=True)
        window = densities.hull([densities.bulk(marginal), (value, value)])
        shape = marginal.shape(densities.framed(window, [replicate]))
        if codes:
            shape = type(shape)(values=np.searchsorted(codes, shape.values), masses=shape.masses)
        marks = densities.shape_marks(shape, label="predictive distribution")
        label = "observed" if response.completed is None else "observed bound"
        marks.append(ReferenceLine(codes.index(value) if codes else value, role="observed", label=label))
        y_label, categories = "density" if len(shape.x) else "probability", tuple(response.categories.values())
        panels.append(Panel(tuple(marks), "", figure_name(response.name), y_label, categories=categories))
        tails = [source.mean(op.compare(sign, replicate, value)) for sign in (("==",) if codes else ("<=", ">="))]
        cells = (Estimate(float(tail.value), float(tail.error), drawn=tail.drawn) for tail in tails)
        rows.append((ResultName(response.name), response.categories.get(value, value), *cells))
    header = ("", "observed", *(("P(replicate = observed)",) if responses[0].categories else TAIL_HEADERS))
    caption = f"The observed {figure_name(responses[0].line.name)}, and the distribution of a replicate of it."
    return [Chart(name, tuple(panels), caption), Table(header, tuple(rows), terse=True)]


def _series(name: str, response: ObservedSeries, simulation: Simulation, level: float) -> list[Block]:
    """For several observations: the panels that suit the response, and the table of test statistics."""
    observed, replicates = response.observed[~np.isnan(response.observed)], simulation.kept
    parts = []
    with np.errstate(all="ignore"):
        if response.completed is not None:
            parts.append(_survival(response, replicates))
        elif response.categories or len(observed) >= _FEWEST_FOR_A_SHAPE:
            parts.append(_frequencies(response, observed, replicates, level) or _shapes(response, observed, replicates))
        rows_differ = any(set(node.axes) & set(response.line.rows) for node in response.line.distribution.nodes())
        by_rows = len(observed) <= _MOST_ROWS_SHOWN and not response.categories and response.completed is None
        if not parts or (rows_differ and by_rows and not simulation.overflowed):
            parts.append(_row_by_row(response, observed, replicates, level))
    panels, sentences = zip(*parts, strict=True)
    caption = f"{figure_name(response.name)}: {'; and '.join(sentences)}."
    if has_lag(response.line):
        caption += " Each replicate is a whole new series, which follows its own past."
    chart = Chart(name, panels, caption)
    if simulation.overflowed:
        share = f"{simulation.overflowed:,} of the {simulation.count:,} replicates"
        return [chart, Note(f"{share} hold values too large to compute with: the model allows absurd data.", True)]
    return [chart, *statistics_table(response, simulation, level)]


def boxes(x: np.ndarray, low: np.ndarray, high: np.ndarray, **look: Any) -> Band:
    """A separate box at each whole x."""
    edges = np.add.outer(x, [-0.4, 0.4, 0.5]).ravel()
    low, high = (np.outer(y, [1, 1, np.nan]).ravel() for y in (low, high))
    return Band(edges, low, high, **look)


def _ranges(x: np.ndarray, draws: np.ndarray, level: float) -> list[ChartMark]:
    """Boxes for the central `level` of the draws at each x, and darker ones for their central half."""
    ends = np.quantile(draws, [(1 - level) / 2, (1 + level) / 2, 0.25, 0.75], axis=0, method="nearest")
    # A range of no width must still be seen.
    ends = ends + np.nan_to_num(np.ptp(ends) / 300 or 0.02, posinf=0) * np.array([[-1], [1], [-1], [1]])
    label = f"replicates: 50% and {interval_name(level, 'eti')}"
    return [boxes(x, ends[0], ends[1], label=label), boxes(x, ends[2], ends[3]), boxes(x, ends[2], ends[3])]


def _row_by_row(
    response: ObservedSeries, observed: np.ndarray, replicates: np.ndarray, level: float
) -> tuple[Panel, str]:
    x = response.line.kept_positions()[~np.isnan(response.observed)]
    marks = (*_ranges(x, replicates, level), Points(x, observed, role="observed", label="observed"))
    names = tuple(map(str, range(x.max() + 1))) if x.max() < 12 else ()
    return Panel(marks, "", "row", figure_name(response.name), categories=names), "each row against its replicates"


def _frequencies(
    response: ObservedSeries, observed: np.ndarray, replicates: np.ndarray, level: float
) -> tuple[Panel, str] | None:
    """A panel of how often each value occurs, and its caption; None unless the response takes few values."""
    values = np.array(list(response.categories))
    if not len(values):
        far = np.quantile(replicates, [0.005, 0.995], method="nearest")
        low, high = min(far[0], observed.min()), max(far[1], observed.max())
        if not response.line.distribution.discrete or (observed % 1).any() or not high - low < _MOST_COUNTED_VALUES:
            return None
        values = np.arange(low, high + 1)
    counts = np.column_stack([(np.vstack([observed, replicates]) == value).sum(axis=1) for value in values])
    x = np.arange(len(values)) if response.categories else values
    marks = (*_ranges(x, counts[1:], level), Points(x, counts[0], role="observed", label="observed"))
    panel = Panel(marks, "", figure_name(response.name), "rows", categories=tuple(response.categories.values()))
    return panel, "how often each value occurs in the data and in replicates"


def _sorted_sample(replicates: np.ndarray) -> np.ndarray:
    """As many evenly spaced replicates as are drawn as curves, each sorted."""
    return np.sort(replicates[:: max(1, len(replicates) // _CURVES)][:_CURVES], axis=1)


def _cumulative(ordered: np.ndarray, x: np.ndarray) -> np.ndarray:
    """For each sorted row, the share of its values at or below each x."""
    return np.array([np.searchsorted(row, x, side="right") / len(row) for row in ordered])


def _shapes(response: ObservedSeries, observed: np.ndarray, replicates: np.ndarray) -> tuple[Panel, str]:
    """A panel and its caption: densities where the eye can compare them, and otherwise cumulative shares."""
    some, observed, name = _sorted_sample(replicates), np.sort(observed), figure_name(response.name)
    own = np.quantile(observed, [0.001, 0.999], method="nearest")
    reach = own + _FURTHEST * (np.ptp(own) or 1) * np.array([-1, 1])
    ends = np.quantile(np.nan_to_num(some), [0.1, 0.9], method="nearest").clip(*reach)
    low, high = min(own[0], ends[0]), max(own[1], ends[1])
    support, margin = value_bounds(response.replicate), 0.25 * (high - low or 1)
    x = np.linspace(max(low - margin, support[0]), min(high + margin, support[1]), 250)
    spread = min(observed.std(), np.ptp(np.quantile(observed, [0.25, 0.75])) / 1.34)
    bandwidth = max(0.9 * spread * len(observed) ** -0.2, (x[-1] - x[0]) / 200)
    tied = np.unique(observed, return_counts=True)[1].max() > max(3, 0.2 * len(observed))
    if tied or not 0 < high - low < 20 * spread:
        steps = np.unique(np.append(x, observed[:: 1 + len(observed) // 500].clip(x[0], x[-1])))
        copies = Curve(x, _cumulative(some, x), True, role="replicate", label="replicates")
        data = Curve(steps, _cumulative(observed[None], steps)[0], True, role="observed", label="observed")
        return Panel((copies, data), "", name, "share at or below"), f"the data and {len(some)} replicates, cumulated"
    smoother = KernelSmoother(bandwidth, *support)
    copies = Curve(x, [smoother.density(x, row) for row in some], role="replicate", label="replicates")
    data = Curve(x, smoother.density(x, observed), role="observed", label="observed")
    return Panel((copies, data), "", name, "density", y_ticks=False), f"the data and {len(some)} replicates, smoothed"


def _survival(response: ObservedSeries, replicates: np.ndarray) -> tuple[Panel, str]:
    rows, some = lifetimes(response.line), _sorted_sample(replicates)
    first, last = rows[:, 0].min(), rows[:, 0].max()
    x = np.linspace(0 if value_bounds(response.replicate)[0] >= 0 else first - 0.1 * (last - first), last, 200)
    copies = Curve(x, 1 - _cumulative(some, x), True, role="replicate", label="replicates")
    data = Curve(*kaplan_meier(rows, x[0]), True, role="observed", label="observed (Kaplan-Meier)")
    panel = Panel((copies, data), "", figure_name(response.name), "share beyond", y_range=(0, 1.02))
    return panel, f"the survival curves of the data and of {len(some)} uncensored replicates"
