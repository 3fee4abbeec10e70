"""`plot: trace`: each chain's path, to show whether the chains agree and move freely."""

import math
from collections.abc import Sequence

import numpy as np

from specrunner.language.typeset_names import figure_name
from specrunner.outputs.analysis import Analysis
from specrunner.outputs.document.blocks import Block
from specrunner.outputs.document.charts import Chart, Curve, Panel
from specrunner.outputs.plots.selection import in_scenario, plot_section, prior_or_posterior, subjects
from specrunner.outputs.subjects import Named, scalar_elements
from specrunner.spec.outputs import PlotOutput

_MOST_PANELS = 12
_MOST_POINTS = 500


def blocks(analyses: Sequence[Analysis], output: PlotOutput) -> list[Block]:
    pairs = zip(analyses, subjects(analyses, output), strict=True)
    charts: list[Block] = [_chart(each, analyses, named) for each, named in pairs if each.posterior.chains and named]
    no_chains = f"The {prior_or_posterior(analyses)} was integrated, not sampled, so there are no chains to trace."
    return plot_section(output, "Traces", charts, no_chains)


def _chart(analysis: Analysis, analyses: Sequence[Analysis], named: Named) -> Chart:
    posterior, chains = analysis.posterior, analysis.posterior.chains or 1
    shown, length = _fair_share(named), posterior.draw_count // chains
    step = math.ceil(length / _MOST_POINTS)
    draws, panels = np.arange(0, length, step) + 1, []
    for name, values in zip(shown, posterior.draws(list(shown.values())), strict=True):
        paths = enumerate(values.reshape(chains, -1)[:, ::step])
        curves = tuple(Curve(draws, path, series=chain, label=f"chain {chain + 1}") for chain, path in paths)
        panels.append(Panel(curves, title=figure_name(name), x_label="draw"))
    caption = "Chains that have converged overlap, and show no drift or long flat stretch."
    if step > 1:
        caption += f" One draw in {step} is shown."
    if sum(node.size for node in named.values()) > len(shown) == _MOST_PANELS:
        caption += " Name others under of: to see them."
    return Chart("trace", tuple(panels), in_scenario(analysis, analyses, caption))


def _fair_share(named: Named) -> Named:
    """The elements to trace, taken from every name in turn, so that a long vector does not crowd out the rest."""
    elements = [list(scalar_elements({name: node}, _MOST_PANELS).items()) for name, node in named.items()]
    ranked = sorted((rank, place) for place, own in enumerate(elements) for rank in range(len(own)))[:_MOST_PANELS]
    return dict(elements[place][rank] for rank, place in sorted(ranked, key=lambda pair: pair[::-1]))
