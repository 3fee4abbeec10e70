"""`plot: prior_predictive`: the data beside replicates drawn from the prior."""

from collections.abc import Sequence

from specrunner.outputs.analysis import Analysis
from specrunner.outputs.document.blocks import Block
from specrunner.outputs.plots.predictive.replicates import predictive_check
from specrunner.outputs.plots.subjects import check_lines, heading
from specrunner.spec.outputs import PlotOutput

check = check_lines


def blocks(analyses: Sequence[Analysis], output: PlotOutput) -> list[Block]:
    return [heading(output, "Prior predictive check"), *predictive_check(analyses, output, before_data=True)]
