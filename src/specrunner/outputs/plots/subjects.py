"""What a plot is of, and what it is called."""

from collections.abc import Sequence

import numpy as np

from specrunner.errors import SpecError
from specrunner.language import syntax
from specrunner.model.arrays import element
from specrunner.model.axes import element_names
from specrunner.model.graph import Node
from specrunner.model.records import Model
from specrunner.outputs.analysis import Analysis
from specrunner.outputs.blocks import Heading
from specrunner.outputs.results import ReportSettings
from specrunner.spec.outputs import PlotOutput

type Named = dict[str, Node]


def heading(output: PlotOutput, usual: str) -> Heading:
    return Heading(output.title.value if output.title else usual)


def interval_settings(analysis: Analysis) -> ReportSettings:
    report = analysis.spec.report
    return ReportSettings(report.level, "hdi" if report.interval == "hdi" else "eti")


def name_of(expression: syntax.Expression) -> str:
    if isinstance(expression, syntax.Name):
        return expression.name
    return expression.source.replace('"', "") if isinstance(expression, syntax.Index) else expression.source


def parameters(model: Model) -> Named:
    """The declared unknowns, and the derived values that are not one for each row."""
    rows = {axis for line in model.observations for axis in line.rows}
    derived = [name for name in model.derived if not any(a.holds_rows or a in rows for a in model.values[name].axes)]
    return {name: model.values[name] for name in (*model.declared, *derived) if model.values[name].unknowns}


def subjects(analyses: Sequence[Analysis], output: PlotOutput) -> list[Named]:
    """For each scenario, what `of` names there, or else its parameters. Only one scenario need have each."""
    if output.of is None:
        return [parameters(analysis.model) for analysis in analyses]
    found: list[Named] = [{} for _ in analyses]
    for expression in output.of:
        name, errors = name_of(expression), []
        for analysis, named in zip(analyses, found, strict=True):
            try:
                if not (node := analysis.lower(expression)).unknowns:
                    hint = "Name an unknown, or an expression that depends on one."
                    raise SpecError(expression.span, f"{expression.source} is fixed, so it has no posterior.", hint)
                named[name] = node
            except SpecError as error:
                errors.append(error)
        if errors and len(errors) == len(analyses):
            raise errors[0]
    return found


def check_subjects(analyses: Sequence[Analysis], output: PlotOutput) -> None:
    subjects(analyses, output)


def sizes(found: Sequence[Named]) -> dict[str, int]:
    """Every name in any scenario, with its greatest count of elements."""
    names = dict.fromkeys(name for named in found for name in named)
    return {name: max(named[name].size for named in found if name in named) for name in names}


def scalars(named: Named) -> Named:
    """Each element on its own. Of a correlation matrix, those above the diagonal."""
    return {
        label: element(node, index)
        for name, node in named.items()
        for label, index in zip(element_names(name, node.axes), np.ndindex(node.shape), strict=True)
        if not (node.op == "unknown" and node.symbol.region == "correlation" and index[-2] >= index[-1])
    }


def in_scenario(analysis: Analysis, analyses: Sequence[Analysis], text: str = "") -> str:
    """A title or caption that names the scenario, where there are several."""
    return ": ".join(filter(None, (analysis.name if len(analyses) > 1 else "", text)))
