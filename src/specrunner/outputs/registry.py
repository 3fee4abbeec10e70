"""Every output and plot, with the functions that check it, show it and store it.

A kind's module is imported only when a spec asks for it, which keeps short runs short.
"""

from collections.abc import Callable, Sequence
from typing import Any

from specrunner.frozen import frozen
from specrunner.outputs.analysis import Analysis
from specrunner.outputs.description import data
from specrunner.outputs.document.blocks import Block
from specrunner.outputs.plots.selection import lines_of, require_numbers, subjects
from specrunner.outputs.summaries import summary, text
from specrunner.spec.outputs import (
    CodeOutput,
    CompareOutput,
    DataOutput,
    DerivationOutput,
    Output,
    PlotOutput,
    PredictOutput,
    SamplerOutput,
    SummaryOutput,
    TextOutput,
)


@frozen
class Handler[Options: Output]:
    """One entry of a spec's `outputs`, with the functions that take it.

    `blocks` gives its part of the report. `check` raises for the mistakes that show without solving, and `stored`
    gives its entries in results.json.
    """

    output: Options
    blocks: Callable[[Sequence[Analysis], Options], list[Block]]
    check: Callable[[Sequence[Analysis], Options], object] | None = None
    stored: Callable[[Analysis, Options], list[dict[str, Any]]] | None = None


# The outputs and plots that read each observed value, which a summarised sample does not have.
NEEDS_VALUES = {
    "data",
    "loo",
    "compare",
    "r2",
    "ppc",
    "prior_predictive",
    "fit",
    "forecast",
    "survival",
    "hazard",
    "loo_pit",
}


def handler_of(output: Output) -> Handler[Any]:
    match output:
        case TextOutput():
            return Handler[TextOutput](output, text.blocks)
        case DataOutput():
            return Handler[DataOutput](output, data.blocks)
        case SummaryOutput():
            return Handler[SummaryOutput](output, summary.blocks, summary.check)
        case DerivationOutput():
            from specrunner.outputs import derivation

            return Handler[DerivationOutput](output, derivation.blocks)
        case CodeOutput():
            from specrunner.outputs.description import code

            return Handler[CodeOutput](output, code.blocks, code.check)
        case PredictOutput():
            from specrunner.outputs.summaries import predict

            return Handler[PredictOutput](output, predict.blocks, predict.check, predict.stored)
        case SamplerOutput():
            from specrunner.outputs import samplers

            return Handler[SamplerOutput](output, samplers.blocks, samplers.check, samplers.stored)
        case CompareOutput():
            from specrunner.outputs.checking import compare

            return Handler[CompareOutput](output, compare.blocks, compare.check, compare.stored)
        case PlotOutput():
            return _plot_handler(output)
    return _handler_without_options(output)


def _handler_without_options(output: Output) -> Handler[Output]:
    match output.kind:
        case "conditionals":
            from specrunner.outputs.derivation import conditionals

            return Handler(output, conditionals.blocks)
        case "diagnostics":
            from specrunner.outputs.checking import diagnostics

            return Handler(output, diagnostics.blocks)
        case "loo":
            from specrunner.outputs.checking import loo

            return Handler(output, loo.blocks, stored=loo.stored)
        case "r2":
            from specrunner.outputs.checking import r2

            return Handler(output, r2.blocks, r2.check, r2.stored)
        case "sensitivity":
            from specrunner.outputs.checking import sensitivity

            return Handler(output, sensitivity.blocks, stored=sensitivity.stored)
    raise LookupError(f"the output {output.kind} is not registered")


def _plot_handler(output: PlotOutput) -> Handler[PlotOutput]:
    match output.plot:
        case "graph":
            from specrunner.outputs.plots import graph

            return Handler(output, graph.blocks, graph.check)
        case "posterior":
            from specrunner.outputs.plots.parameters import posterior

            return Handler(output, posterior.blocks, subjects)
        case "forest":
            from specrunner.outputs.plots.parameters import forest

            return Handler(output, forest.blocks, require_numbers)
        case "pairs":
            from specrunner.outputs.plots.parameters import pairs

            return Handler(output, pairs.blocks, subjects)
        case "laplace":
            from specrunner.outputs.plots.parameters import laplace

            return Handler(output, laplace.blocks, require_numbers)
        case "trace":
            from specrunner.outputs.plots.parameters import trace

            return Handler(output, trace.blocks, subjects)
        case "ppc" | "prior_predictive":
            from specrunner.outputs.plots.predictive import replicates

            return Handler(output, replicates.blocks, replicates.check)
        case "answer":
            from specrunner.outputs.plots import answer

            return Handler(output, answer.blocks, answer.check)
        case "fit":
            from specrunner.outputs.plots.predictive import fit

            return Handler(output, fit.blocks, fit.check)
        case "loo_pit":
            from specrunner.outputs.checking import pit

            return Handler(output, pit.blocks, lines_of)
        case "hazard":
            from specrunner.outputs.plots.predictive import hazard, survival

            return Handler(output, hazard.blocks, survival.check)
        case "forecast":
            from specrunner.outputs.plots import forecast

            return Handler(output, forecast.blocks, forecast.check)
        case "survival":
            from specrunner.outputs.plots.predictive import survival

            return Handler(output, survival.blocks, survival.check)
    raise LookupError(f"the plot {output.plot} is not registered")
