"""The `sampler` output: a textbook algorithm at work beside the true posterior. It never supplies an answer."""

from collections.abc import Sequence
from typing import Any

from specrunner.errors import NoAnswer
from specrunner.outputs.analysis import Analysis
from specrunner.outputs.description.sections import by_scenario
from specrunner.outputs.document.blocks import Block, Heading, Note
from specrunner.outputs.samplers.evidence import run_blocks
from specrunner.outputs.samplers.plan import plan_of
from specrunner.outputs.samplers.run import run_of
from specrunner.spec.outputs import SamplerOutput

_TITLES = {
    "metropolis": "A Metropolis-Hastings sampler",
    "gibbs": "A Gibbs sampler",
    "importance": "Importance sampling",
    "rejection": "Rejection sampling",
}


def check(analyses: Sequence[Analysis], output: SamplerOutput) -> None:
    for analysis in analyses:
        plan_of(analysis, output)


def blocks(analyses: Sequence[Analysis], output: SamplerOutput) -> list[Block]:
    from specrunner.outputs.samplers.algorithm import algorithm_blocks

    def of_scenario(analysis: Analysis) -> list[Block]:
        try:
            run = run_of(analysis, output)
        except NoAnswer as failure:
            return [*algorithm_blocks(plan_of(analysis, output)), Note(str(failure), warning=True)]
        return [*algorithm_blocks(run.plan), *run_blocks(run)]

    return [Heading(_TITLES[output.algorithm]), *by_scenario(analyses, of_scenario)]


def stored(analysis: Analysis, output: SamplerOutput) -> list[dict[str, Any]]:
    try:
        run = run_of(analysis, output)
    except NoAnswer as failure:
        return [{"kind": output.algorithm, "faults": [str(failure)]}]
    entry: dict[str, Any] = {"kind": output.algorithm}
    entry["mean"] = {each.name: each.mean for each in run.elements if not each.levels}
    entry["ess"] = min(each.ess for each in run.elements)
    if output.algorithm != "importance":
        rates = run.acceptance.values()
        entry["acceptance"] = sum(rates) / len(rates) if rates else 1.0
    return [entry | {"faults": run.faults}]
