"""Each chain's path, to show whether the chains agree and move freely."""

from collections.abc import Sequence

import numpy as np

from specrunner.language.typeset_names import figure_name
from specrunner.outputs.analysis import Analysis
from specrunner.outputs.document.blocks import Block, Note
from specrunner.outputs.document.charts import Chart, Curve, Panel
from specrunner.outputs.plots.subjects import Named, check_subjects, heading, in_scenario, scalars, subjects
from specrunner.spec.outputs import PlotOutput

_MOST_PANELS = 12
_MOST_POINTS = 500

check = check_subjects


def blocks(analyses: Sequence[Analysis], output: PlotOutput) -> list[Block]:
    found = zip(analyses, subjects(analyses, output), strict=True)
    charts: list[Block] = [_chart(each, analyses, named) for each, named in found if each.posterior.chains and named]
    note = Note("The posterior was integrated, not sampled, so there are no chains to trace.")
    return [heading(output, "Traces"), *(charts or [note])]


def _chart(analysis: Analysis, analyses: Sequence[Analysis], named: Named) -> Chart:
    posterior, chains = analysis.posterior, analysis.posterior.chains or 1
    shown, length = _fair_share(named), posterior.draw_count // chains
    step = -(-length // _MOST_POINTS)
    draws, panels = np.arange(0, length, step) + 1, []
    for name, values in zip(shown, posterior.draws(list(shown.values())), strict=True):
        paths = enumerate(values.reshape(chains, -1)[:, ::step])
        curves = tuple(Curve(draws, path, series=chain, label=f"chain {chain + 1}") for chain, path in paths)
        panels.append(Panel(curves, title=figure_name(name), x_label="draw"))
    caption = "Chains that have converged overlap, and show no drift or long flat stretch."
    caption += f" One draw in {step} is shown." * (step > 1)
    if sum(node.size for node in named.values()) > len(shown) == _MOST_PANELS:
        caption += " Name others under of: to see them."
    return Chart("trace", tuple(panels), in_scenario(analysis, analyses, caption))


def _fair_share(named: Named) -> Named:
    """Elements of every name in turn, so that a long vector does not crowd out the rest."""
    elements = [list(scalars({name: node}, _MOST_PANELS).items()) for name, node in named.items()]
    ranked = sorted((rank, place) for place, own in enumerate(elements) for rank in range(len(own)))[:_MOST_PANELS]
    return dict(elements[place][rank] for rank, place in sorted(ranked, key=lambda pair: pair[::-1]))
