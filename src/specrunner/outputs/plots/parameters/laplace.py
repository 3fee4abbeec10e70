"""`plot: laplace`: the normal approximation at the joint mode, beside the posterior."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from specrunner.errors import NoAnswer
from specrunner.graph.nodes import Node
from specrunner.language.typeset_names import figure_name
from specrunner.outputs.analysis import Analysis
from specrunner.outputs.document.blocks import Block, Note, Symbol, Table
from specrunner.outputs.document.charts import Chart, Panel
from specrunner.outputs.plots.parameters import densities
from specrunner.outputs.plots.subjects import Named, check_subjects, heading, in_scenario, scalars, subjects
from specrunner.outputs.queries.estimates import elements
from specrunner.outputs.queries.measures import standard_deviation
from specrunner.posterior.estimate import Estimate
from specrunner.posterior.interface import Posterior
from specrunner.posterior.joint_mode import normal_approximation
from specrunner.posterior.measured import Measured, Shape
from specrunner.spec.outputs import PlotOutput

check = check_subjects

_MOST_PANELS = 12
_HEADER = ("", "normal mean (joint mode)", "normal sd", "posterior mean", "posterior sd")


def blocks(analyses: Sequence[Analysis], output: PlotOutput) -> list[Block]:
    shown: list[Block] = [heading(output, "Normal approximation")]
    for analysis, named in zip(analyses, subjects(analyses, output), strict=True):
        if output.of is None:
            declared = [name for name in analysis.model.declared if name in named]
            named = {name: named[name] for name in sorted(declared, key=lambda name: named[name].size > _MOST_PANELS)}
        try:
            shown += _approximation(analysis, named, partial(in_scenario, analysis, analyses)) if named else []
        except NoAnswer as reason:
            shown.append(Note(in_scenario(analysis, analyses, str(reason))))
    return shown


def _approximation(analysis: Analysis, named: Named, titled: Callable[[str], str]) -> list[Block]:
    chosen, posterior = scalars(named, _MOST_PANELS), analysis.posterior
    normals = normal_approximation(analysis.model, posterior, list(chosen.values()))
    panels, rows = [], []
    for (name, node), (mode, sd) in zip(chosen.items(), normals, strict=True):
        panels.append(_panel(name, node, float(mode), float(sd), posterior))
        moments = _moment(partial(posterior.mean, node)), _moment(partial(standard_deviation, posterior, node))
        rows.append(
            (Symbol(name), Estimate(float(mode), 1e-7 * float(sd)), Estimate(float(sd), 1e-6 * float(sd)), *moments)
        )
    caption = "The posterior, and the normal distribution with the same joint mode and the same curvature there."
    if any(node.op not in ("unknown", "gather") for node in chosen.values()):
        caption += " An expression is approximated through its tangent at the mode."
    if (total := sum(node.size for node in named.values())) > _MOST_PANELS:
        caption += f" These are {len(chosen)} of {total:,} unknowns; name others with of."
    return [Chart("laplace", tuple(panels), titled(caption)), Table(_HEADER, tuple(rows), titled("") or None, True)]


def _panel(name: str, node: Node, mode: float, sd: float, posterior: Posterior) -> Panel:
    marginal, z = posterior.marginal(node, rough=True), np.linspace(-4, 4, 161)
    window = densities.hull([densities.bulk(marginal), (mode - 3.3 * sd, mode + 3.3 * sd)])
    shapes = [marginal.shape(densities.framed(window, [node]))]
    marks = densities.shape_marks(shapes[0], label="posterior")
    if sd > 0:
        shapes.append(Shape(mode + sd * z, np.exp(-(z**2) / 2) / (sd * math.sqrt(2 * math.pi))))
        marks += densities.shape_marks(shapes[1], role="approximation", label="normal approximation")
    return Panel(tuple(marks), "", figure_name(name), "density", window, densities.heights(shapes))


def _moment(find: Callable[[], Measured]) -> Estimate:
    try:
        return elements(find(), ())[0]
    except NoAnswer as reason:
        return Estimate(None, reason=str(reason))
