"""`plot: laplace`: the normal approximation at the joint mode, beside the posterior."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from specrunner.errors import NoAnswer
from specrunner.graph.nodes import Node
from specrunner.language.typeset_names import figure_name
from specrunner.outputs.analysis import Analysis
from specrunner.outputs.document.blocks import Block, ResultName, Table
from specrunner.outputs.document.charts import Chart, Panel
from specrunner.outputs.plots.parameters import densities
from specrunner.outputs.plots.selection import in_scenario, plot_or_note, plot_section, prior_or_posterior, subjects
from specrunner.outputs.queries.estimates import element_estimates
from specrunner.outputs.queries.quantities import standard_deviation
from specrunner.outputs.subjects import Named, scalar_elements
from specrunner.posterior.estimate import Estimate
from specrunner.posterior.interface import Posterior
from specrunner.posterior.joint_mode import normal_approximation
from specrunner.posterior.measured import DensityCurve, Measured
from specrunner.spec.outputs import PlotOutput

_MOST_PANELS = 12


def blocks(analyses: Sequence[Analysis], output: PlotOutput) -> list[Block]:
    shown: list[Block] = []
    for analysis, named in zip(analyses, subjects(analyses, output), strict=True):
        if output.of is None:
            declared = [name for name in analysis.model.declared if name in named]
            named = {name: named[name] for name in sorted(declared, key=lambda name: named[name].size > _MOST_PANELS)}
        if named:
            table_caption = in_scenario(analysis, analyses) or None
            shown += plot_or_note(analysis, analyses, partial(_approximation, analysis, named, table_caption))
    return plot_section(output, "Normal approximation", shown, "There is no unknown to show.")


def _approximation(analysis: Analysis, named: Named, table_caption: str | None) -> list[Block]:
    """The figure, and a table of the normal's mean and sd beside the posterior's."""
    chosen, posterior = scalar_elements(named, _MOST_PANELS), analysis.posterior
    normals = normal_approximation(analysis.model, posterior, list(chosen.values()))
    panels, rows, word = [], [], prior_or_posterior([analysis])
    for (name, node), (mode, sd) in zip(chosen.items(), normals, strict=True):
        panels.append(_panel(name, node, float(mode), float(sd), posterior, word))
        moments = _moment(partial(posterior.mean, node)), _moment(partial(standard_deviation, posterior, node))
        normal = Estimate(float(mode), 1e-7 * float(sd)), Estimate(float(sd), 1e-6 * float(sd))
        rows.append((ResultName(name), *normal, *moments))
    caption = f"The {word}, and the normal distribution with the same joint mode and the same curvature there."
    if any(node.op not in ("unknown", "gather") for node in chosen.values()):
        caption += " An expression is approximated through its tangent at the mode."
    total = sum(node.size for node in named.values())
    if total > _MOST_PANELS:
        caption += f" These are {len(chosen)} of {total:,} unknowns; name others with of."
    header = ("", "normal mean (joint mode)", "normal sd", f"{word} mean", f"{word} sd")
    return [Chart("laplace", tuple(panels), caption), Table(header, tuple(rows), table_caption, terse=True)]


def _panel(name: str, node: Node, mode: float, sd: float, posterior: Posterior, label: str) -> Panel:
    marginal, z = posterior.marginal(node, rough=True), np.linspace(-4, 4, 161)
    window = densities.hull([densities.bulk(marginal), (mode - 3.3 * sd, mode + 3.3 * sd)])
    shapes = [marginal.shape(densities.framed(window, [node]))]
    marks = densities.shape_marks(shapes[0], label=label)
    if sd > 0:
        shapes.append(DensityCurve(mode + sd * z, np.exp(-(z**2) / 2) / (sd * math.sqrt(2 * math.pi))))
        marks += densities.shape_marks(shapes[1], role="approximation", label="normal approximation")
    return Panel(tuple(marks), "", figure_name(name), "density", window, densities.heights(shapes))


def _moment(find: Callable[[], Measured]) -> Estimate:
    try:
        return element_estimates(find(), ())[0]
    except NoAnswer as reason:
        return Estimate(None, reason=str(reason))
