"""The `r2` output: Bayesian R², var(f) / (var(f) + var(y − f)), of the fitted means and of the predictive draws."""

from collections.abc import Sequence
from typing import Any

from specrunner import budgets
from specrunner.errors import NoAnswer, SpecError
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import total
from specrunner.graph.evaluation import Evaluator, constant_value
from specrunner.graph.nodes import Node, Symbol, unknown
from specrunner.model.distributions import Finite
from specrunner.model.prediction.predictor import Predictor
from specrunner.model.records import Observation
from specrunner.outputs.analysis import Analysis, wherever_possible
from specrunner.outputs.document.blocks import Block, Equation, Heading, Note, Paragraph, Table
from specrunner.outputs.kept_draws import KeptDraws
from specrunner.outputs.responses.mean_response import mean_response, response_lines
from specrunner.outputs.results import stored_row, summary_table
from specrunner.outputs.summaries.statistics import Summary, summarise
from specrunner.spec.outputs import Output

_KINDS = {"fitted": "fitted means", "predictive": "predictive draws"}
_NEEDS = "R² needs a numeric, uncensored response with two or more rows."


def check(analyses: Sequence[Analysis], output: Output) -> None:
    def require_response(analysis: Analysis) -> None:
        if not _lines(analysis):
            raise SpecError(output.span, _NEEDS, "Remove r2 from outputs.")

    wherever_possible(analyses, require_response)


def blocks(analyses: Sequence[Analysis], output: Output) -> list[Block]:
    labelled = [
        ((analysis.name, name, _KINDS[row.name]), row)
        for analysis in analyses
        for name, summary in _summaries(analysis).items()
        for row in summary.rows
    ]
    heading = Heading("Bayesian R²")
    if not labelled:
        return [heading, Note(_NEEDS)]
    table = summary_table(tuple(row for _, row in labelled), analyses[0].settings)
    first = 0 if len(analyses) > 1 else 1  # A single scenario needs no column.
    header = ("Scenario", "y", "f", *table.header[1:])[first:]
    rows = tuple((*labels[first:], *cells[1:]) for (labels, _), cells in zip(labelled, table.rows, strict=True))
    return [
        heading,
        Equation(r"R^2 = \frac{\mathrm{var}(f)}{\mathrm{var}(f) + \mathrm{var}(y - f)}"),
        Paragraph(
            "The variances are over the rows, for each draw from the posterior. With the fitted means as f, R² is the "
            "share of the variation that the model explains. Predictive draws also hold the noise of new observations, "
            "so with them a model that explains nothing scores about 1/3, not 0."
        ),
        Table(header, rows, terse=True),
    ]


def stored(analysis: Analysis, output: Output) -> list[dict[str, Any]]:
    summaries = _summaries(analysis).items()
    return [{"response": name} | {row.name: stored_row(row) for row in summary.rows} for name, summary in summaries]


def _lines(analysis: Analysis) -> list[Observation]:
    """The responses that have an R²: single numbers, neither censored nor weighted, in two or more rows."""

    def suits(line: Observation) -> bool:
        law = line.distribution
        is_number = not law.event and not line.is_weighted and not (isinstance(law, Finite) and law.levels)
        return is_number and len(line.kept_positions()) > 1 and not constant_value(line.censored).any()

    return [line for line in response_lines(analysis.model) if suits(line)]


def _r_squared(y: Node, f: Node) -> Node:
    explained, residual = (total(op.square(op.sub(x, op.div(total(x), x.size)))) for x in (f, op.sub(y, f)))
    return op.div(explained, op.add(explained, residual))


def _summaries(analysis: Analysis) -> dict[str, Summary]:
    return analysis.once("r2", lambda: {line.name: _summary(analysis, line) for line in _lines(analysis)})


def _summary(analysis: Analysis, line: Observation) -> Summary:
    """The summaries of one line's R², with the fitted means and with the predictive draws."""
    y, posterior = line.counted(line.value), analysis.posterior
    predictive = Predictor(analysis.model).given_the_past(line)
    fits = {"fitted": mean_response(line.distribution, line), "predictive": predictive}
    counted = {kind: line.counted(f) for kind, f in fits.items() if f}
    shares = [_r_squared(y, f) for f in counted.values()]
    count = max(budgets.R2_FEWEST_DRAWS, budgets.R2_EVALUATIONS // Evaluator(shares).program.width)
    try:
        draws = posterior.draws(shares, count if count < posterior.draw_count else None)
    except NoAnswer:
        return Summary()
    values = {unknown(Symbol(kind, low=0, high=1)): each for kind, each in zip(counted, draws, strict=True)}
    kept = KeptDraws(posterior, values, posterior.chains)
    level = analysis.spec.report.level
    return sum((summarise(kept, f, [f.symbol.name], level, diagnose=False) for f in kept.values), Summary())
