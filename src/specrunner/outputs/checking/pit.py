"""`plot: loo_pit`: where each row falls in its predictive distribution given the others, which should be anywhere."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from specrunner import budgets
from specrunner.errors import NoAnswer, SpecError, listed
from specrunner.graph import elementwise as op
from specrunner.graph.nodes import INFINITY, ONE, ZERO, Node
from specrunner.language.typeset_names import figure_name
from specrunner.model.distributions import Finite
from specrunner.model.distributions.combinators import probability_within
from specrunner.model.records import Observation
from specrunner.numerics.psis import smoothed_weights
from specrunner.outputs.analysis import Analysis
from specrunner.outputs.checking.pointwise import group_effects_of, pointwise
from specrunner.outputs.checking.refits import posterior_without
from specrunner.outputs.checking.row_effects import integrated_log_likelihood, row_effect_of
from specrunner.outputs.document.blocks import Block, Paragraph
from specrunner.outputs.document.charts import Band, Chart, Curve, Histogram, Panel, ReferenceLine
from specrunner.outputs.plots.selection import lines_of, plot_or_note, plot_section
from specrunner.outputs.responses.observed import row_names
from specrunner.posterior.from_draws.sample import elements_at
from specrunner.spec.outputs import PlotOutput

_BLOCK_VALUES = 500_000
_GRID = np.linspace(0, 1, 201)
_SHAPES = (
    "A U shape means that the predictions are too narrow, a hump that they are too wide, and a slope that they are "
    "biased."
)


def blocks(analyses: Sequence[Analysis], output: PlotOutput) -> list[Block]:
    shown: list[Block] = []
    for analysis, line in lines_of(analyses, output):
        shown += plot_or_note(analysis, analyses, partial(_plot, analysis, line), f"There is no PIT of {line.name}.")
    return plot_section(output, "Leave-one-out calibration", shown, "There are no data to check.")


def left_out_transforms(analysis: Analysis, line: Observation) -> np.ndarray:
    """For each row, given the others: the probabilities of a smaller value and of one no greater, in shape (2, rows).

    They differ for a count. For a censored row they enclose all that its value may be. Each row is treated as `loo`
    treats it: weighted, with its own effect or its group's integrated out, or fitted again.
    """
    ends, loo = _ends(line), pointwise(analysis)
    left_out = next(part for each, part in zip(loo.lines, loo.by_line, strict=True) if each is line)
    again = left_out.refitted
    if left_out.unreliable.any():
        rows = listed(row_names(line, np.flatnonzero(left_out.unreliable)), most=6)
        raise NoAnswer(f"Leaving out {rows} changes the posterior too much for importance sampling.")
    found = np.full((2, len(again)), np.nan)
    if not again.all():
        cost = budgets.PIT_COST_OF_ROW_EFFECT if left_out.integrated else 1
        count = max(budgets.PIT_FEWEST_DRAWS, budgets.PIT_EVALUATIONS // (cost * len(again)))
        count = min(count, len(loo.log_likelihood))
        found = (_with_effect_integrated if left_out.integrated else _weighted)(analysis, line, ends, count)
    for row in np.flatnonzero(left_out.regrouped).tolist():
        drawn = group_effects_of(analysis, line).integrated(row, ends)
        assert drawn is not None
        found[:, row] = drawn[1:] @ smoothed_weights(-drawn[:1])[0][0]
    again = again | np.isnan(found).any(axis=0)
    if again.sum() > analysis.posterior.affordable_refits:
        raise NoAnswer("Too many rows would need the model fitted again without them.")
    for row in np.flatnonzero(again).tolist():
        try:
            posterior = posterior_without(analysis, line, row)
        except SpecError:
            raise NoAnswer(f"There is no posterior without {row_names(line, np.array([row]))[0]}.") from None
        parts = [_at_rows(end, np.array([row])) for end in ends]
        if posterior.closed_form:
            means = {part: posterior.mean(part).value.item() for part in dict.fromkeys(parts)}
            found[:, row] = [means[part] for part in parts]
        else:
            count = min(posterior.draw_count, max(budgets.LOO_FEWEST_DRAWS, budgets.PIT_EVALUATIONS // len(again)))
            found[:, row] = [draws.mean() for draws in posterior.draws(parts, count)]
    if np.isnan(found).any():
        raise NoAnswer("Its distribution function could not be computed for every row.")
    return found.clip(0, 1)


def _ends(line: Observation) -> tuple[Node, Node]:
    """The two probabilities of each row, given the unknowns."""
    law, y = line.distribution, line.value
    at_most = None if law.event or (isinstance(law, Finite) and law.levels) else law.tail(y, above=False)
    if at_most is None:
        raise NoAnswer("It needs one number in each row, and a formula for the distribution function.")
    below = at_most
    if law.discrete:
        below = op.sub(at_most, op.exp(law.log_density(y)))
    elif getattr(law, "has_atoms", False):
        below = op.sub(at_most, probability_within(law, y, y))
    latest = ONE if line.until is INFINITY else law.tail(line.until, above=False)
    assert latest
    return line.counted(op.where(line.left, ZERO, below)), line.counted(op.where(line.right, latest, at_most))


def _at_rows(node: Node, rows: np.ndarray) -> Node:
    return elements_at(node, rows, node) if node.axes else node


@np.errstate(all="ignore")
def _weighted(analysis: Analysis, line: Observation, ends: tuple[Node, Node], count: int) -> np.ndarray:
    """The means of the `ends` under each row's importance weights."""
    log_p, step, parts = line.log_likelihood(), max(1, _BLOCK_VALUES // count), []
    for start in range(0, log_p.size, step):
        rows = np.arange(start, min(start + step, log_p.size))
        draws = analysis.posterior.draws([_at_rows(node, rows) for node in (log_p, *ends)], count)
        own, *values = (np.ascontiguousarray(x.reshape(len(x), -1).T) for x in draws)
        parts.append(np.vecdot(smoothed_weights(-own)[0], values))
    return np.concatenate(parts, axis=1)


@np.errstate(all="ignore")
def _with_effect_integrated(analysis: Analysis, line: Observation, ends: tuple[Node, Node], count: int) -> np.ndarray:
    """The same, with each row's own unknown integrated out of its weights and its `ends`; NaN where that fails."""
    log_p = line.log_likelihood()
    effect = row_effect_of(analysis.model, line)
    assert effect
    weights, means = smoothed_weights(-integrated_log_likelihood(analysis.posterior, effect, count))[0], {}
    for end in dict.fromkeys(ends):
        # The integral of 1 + end has no stretch of zeros to upset the rule.
        own = row_effect_of(analysis.model, line, op.arranged(op.apply("log1p", end), log_p.axes))
        if not own or own.variable is not effect.variable or own.own.unknowns != effect.own.unknowns:
            return np.full((2, log_p.size), np.nan)
        means[end] = np.sum(weights * np.expm1(integrated_log_likelihood(analysis.posterior, own, count)), axis=1)
    return np.array([means[end] for end in ends])


def _plot(analysis: Analysis, line: Observation) -> list[Block]:
    (low, high), level = left_out_transforms(analysis, line), analysis.spec.report.level
    # Each row is spread evenly between its ends, which is the mean of the randomised transform.
    widths = np.maximum(high - low, 1e-12)
    shares = np.array([0, *(((u - low) / widths).clip(0, 1).mean() for u in _GRID[1:-1]), 1])
    # The inequality of Dvoretzky, Kiefer and Wolfowitz bounds the whole curve at once.
    reach = math.sqrt(math.log(2 / (1 - level)) / (2 * len(low)))
    step = 40 if len(low) < 50 else 20
    bars = Histogram(_GRID[::step], np.diff(shares[::step]) * len(low))
    even = ReferenceLine(len(low) / len(_GRID[step::step]), horizontal=True)
    band = Band(_GRID, (_GRID - reach).clip(0), (_GRID + reach).clip(max=1), role="replicate")
    curves = band, Curve(_GRID, _GRID, role="reference"), Curve(_GRID, shares)
    name = figure_name(line.name)
    panels = (
        Panel((bars, even), "", f"PIT of {name}", "rows", (0, 1)),
        Panel(curves, "", f"PIT of {name}", "share of rows at or below", (0, 1), (0, 1)),
    )
    caption = (
        f"Each row's probability integral transform: the chance, given the other rows, of a smaller {name}. "
        f"Uniform values keep the curve wholly in the band with a probability of at least {level * 100:.10g}%."
    )
    if (widths > 1e-12).any():
        caption += " A count or a censored value is spread over the range that it stands for."
    verdict = (
        "leaves the band: the model is not calibrated" if np.abs(shares - _GRID).max() > reach else "stays in the band"
    )
    return [Chart(f"loo-pit-{line.name}", panels, caption), Paragraph(f"The curve {verdict}. {_SHAPES}")]
