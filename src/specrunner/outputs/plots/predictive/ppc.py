"""`plot: ppc`: the data beside replicates drawn from the posterior."""

from collections.abc import Sequence

from specrunner.outputs.analysis import Analysis
from specrunner.outputs.document.blocks import Block
from specrunner.outputs.plots.predictive.replicates import predictive_check
from specrunner.outputs.plots.subjects import check_lines, heading
from specrunner.spec.outputs import PlotOutput

check = check_lines


def blocks(analyses: Sequence[Analysis], output: PlotOutput) -> list[Block]:
    return [heading(output, "Posterior predictive check"), *predictive_check(analyses, output, before_data=False)]
