"""What a plot is of, and what it is called."""

from collections.abc import Sequence
from functools import partial
from itertools import islice

import numpy as np

from specrunner.errors import SpecError, suggestion
from specrunner.graph.arrays import element
from specrunner.graph.axes import element_names
from specrunner.graph.nodes import ZERO, Node
from specrunner.language import syntax
from specrunner.model.expressions.lowering import lower
from specrunner.model.records import Model, Observation
from specrunner.outputs.analysis import Analysis, wherever_possible
from specrunner.outputs.document.blocks import Heading
from specrunner.outputs.queries.validity import verify_values
from specrunner.spec.outputs import PlotOutput

type Named = dict[str, Node]


def heading(output: PlotOutput, usual: str) -> Heading:
    return Heading(output.title.value if output.title else usual)


def name_of(expression: syntax.Expression) -> str:
    if isinstance(expression, syntax.Name):
        return expression.name
    return expression.source.replace('"', "") if isinstance(expression, syntax.Index) else expression.source


def parameters(model: Model) -> Named:
    """The declared unknowns, and the derived values that are not one for each row."""
    rows = {axis for line in model.observations for axis in line.rows}
    categories = {axis for line in model.observations if line.distribution.discrete for axis in line.distribution.event}

    def by_row(name: str) -> bool:
        return any(axis.holds_rows or axis in rows for axis in model.values[name].axes if axis not in categories)

    derived = [name for name in model.derived if not by_row(name)]
    return {name: model.values[name] for name in (*model.declared, *derived) if model.values[name].unknowns}


def subjects(analyses: Sequence[Analysis], output: PlotOutput) -> list[Named]:
    """For each scenario, what `of` names there, or else its parameters. Only one scenario need have each."""
    if output.of is None:
        return [parameters(analysis.model) for analysis in analyses]
    found = {name_of(each): wherever_possible(analyses, partial(subject, each)) for each in output.of}
    return [{name: nodes[analysis] for name, nodes in found.items() if analysis in nodes} for analysis in analyses]


def subject(expression: syntax.Expression, analysis: Analysis) -> Node:
    def lowered() -> Node:
        scope = analysis.scope()
        if not (node := lower(expression, scope)).unknowns:
            hint = "Name an unknown, or an expression that depends on one."
            raise SpecError(expression.span, f"{expression.source} is fixed, so it has no posterior.", hint)
        if not node.size:
            raise SpecError(expression.span, f"{expression.source} has no elements, so there is nothing to show.")
        verify_values([node], scope.requirements, analysis.model, expression.span)
        return node

    return analysis.once(("subject", expression), lowered)


def lines_of(analyses: Sequence[Analysis], output: PlotOutput) -> list[tuple[Analysis, Observation]]:
    """The likelihood lines that `of` names, or else all; but none without data."""
    lines = [(analysis, line) for analysis in analyses for line in analysis.model.observations]
    observed = [line.name for _, line in lines]
    for expression in output.of or ():
        if name_of(expression) not in observed:
            message = f"The {output.plot} plot is of observed data, and {expression.source} has no likelihood line."
            raise SpecError(expression.span, message, suggestion(name_of(expression), observed, "observed names"))
    wanted = list(map(name_of, output.of)) if output.of else observed
    return [(analysis, line) for analysis, line in lines if line.name in wanted and line.counted(ZERO).size]


def check_lines(analyses: Sequence[Analysis], output: PlotOutput) -> None:
    lines_of(analyses, output)


def check_subjects(analyses: Sequence[Analysis], output: PlotOutput) -> None:
    subjects(analyses, output)


def sizes(found: Sequence[Named]) -> dict[str, int]:
    """Every name in any scenario, with its greatest count of elements."""
    names = dict.fromkeys(name for named in found for name in named)
    return {name: max(named[name].size for named in found if name in named) for name in names}


def scalars(named: Named, most: int) -> Named:
    """The first few elements, each on its own. Of a correlation matrix, those above the diagonal."""
    elements = (
        (label, element(node, index))
        for name, node in named.items()
        for label, index in zip(element_names(name, node.axes), np.ndindex(node.shape), strict=True)
        if not (node.op == "unknown" and node.symbol.region == "correlation" and index[-2] >= index[-1])
    )
    return dict(islice(elements, most))


def in_scenario(analysis: Analysis, analyses: Sequence[Analysis], text: str = "") -> str:
    """A caption that names the scenario, where there are several."""
    return f"{text} Scenario: {analysis.name}.".lstrip() if len(analyses) > 1 else text
