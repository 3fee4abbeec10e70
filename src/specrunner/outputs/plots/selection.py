"""What a plot's `of` selects, and how its figures are headed and captioned."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from specrunner.errors import NoAnswer, SpecError, suggestion
from specrunner.graph.labels import levels_of
from specrunner.graph.nodes import ZERO
from specrunner.model.records import Observation
from specrunner.outputs.analysis import Analysis, wherever_possible
from specrunner.outputs.document.blocks import Block, Heading, Note
from specrunner.outputs.document.charts import Chart
from specrunner.outputs.subjects import Named, name_of, parameters, subject
from specrunner.spec.outputs import PlotOutput


def subjects(analyses: Sequence[Analysis], output: PlotOutput) -> list[Named]:
    """For each scenario, what `of` names there, or else its parameters. Only one scenario need have each."""
    if output.of is None:
        return [parameters(analysis.model) for analysis in analyses]
    by_name = {name_of(each): wherever_possible(analyses, partial(subject, each)) for each in output.of}
    return [{name: nodes[analysis] for name, nodes in by_name.items() if analysis in nodes} for analysis in analyses]


def require_numbers(analyses: Sequence[Analysis], output: PlotOutput) -> None:
    """Raise if `of` names something whose values are labels."""
    for expression in output.of or ():
        if all(map(levels_of, wherever_possible(analyses, partial(subject, expression)).values())):
            message = f"{expression.source} is text, and the {output.plot} plot needs a number."
            raise SpecError(expression.span, message, "The posterior plot shows the probability of each label.")


def lines_of(analyses: Sequence[Analysis], output: PlotOutput) -> list[tuple[Analysis, Observation]]:
    """Each scenario's likelihood lines that have data: those that `of` names, or else all."""
    lines = [(each, line) for each in analyses for line in each.model.observations if line.counted(ZERO).size]
    observed = [line.name for _, line in lines]
    for expression in output.of or ():
        if name_of(expression) not in observed:
            has_line = any(each.model.observation(name_of(expression)) for each in analyses)
            lacking = "observed value" if has_line else "likelihood line"
            message = f"The {output.plot} plot is of observed data, and {expression.source} has no {lacking}."
            raise SpecError(expression.span, message, suggestion(name_of(expression), observed, "observed names"))
    wanted = list(map(name_of, output.of)) if output.of else observed
    return [(analysis, line) for analysis, line in lines if line.name in wanted]


def element_counts(by_scenario: Sequence[Named]) -> dict[str, int]:
    """Every name in any scenario, with its greatest count of elements."""
    names = dict.fromkeys(name for named in by_scenario for name in named)
    return {name: max(named[name].size for named in by_scenario if name in named) for name in names}


def plot_section(output: PlotOutput, usual_title: str, blocks: list[Block], if_empty: str) -> list[Block]:
    """The plot's heading, then its blocks or else the note `if_empty`."""
    return [Heading(output.title.value if output.title else usual_title), *(blocks or [Note(if_empty)])]


def prior_or_posterior(analyses: Sequence[Analysis]) -> str:
    """The word for what the scenarios show, which without any data is the prior."""
    return "posterior" if any(analysis.has_data for analysis in analyses) else "prior"


def in_scenario(analysis: Analysis, analyses: Sequence[Analysis], text: str = "") -> str:
    """The caption `text`, with the scenario's name if there are several."""
    return f"{text} Scenario: {analysis.name}.".lstrip() if len(analyses) > 1 else text


def plot_or_note(
    analysis: Analysis, analyses: Sequence[Analysis], plot: Callable[[], list[Block]], failure: str = ""
) -> list[Block]:
    """The blocks of one scenario's plot; or, if it has no answer, a note of `failure` and the reason."""
    try:
        blocks = plot()
    except NoAnswer as reason:
        return [Note(in_scenario(analysis, analyses, f"{failure} {reason}".lstrip()))]
    return [
        replace(block, caption=in_scenario(analysis, analyses, block.caption)) if isinstance(block, Chart) else block
        for block in blocks
    ]
