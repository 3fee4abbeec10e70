"""The model as equations: what all scenarios share, then what each has of its own."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from specrunner.data.datum import Datum, Dimension
from specrunner.language.syntax import ListOf, Statement
from specrunner.language.typeset import expression_latex
from specrunner.language.typeset_names import among, label_latex, name_latex, number_latex
from specrunner.model.build.ordering import is_call_of, names_of, needs
from specrunner.model.prediction.replicated_series import modelled_rows
from specrunner.model.records import Model
from specrunner.model.statements.row_numbers import first_row_number
from specrunner.outputs.analysis import Analysis
from specrunner.outputs.document.blocks import Block, Bullets, Equation, Heading, Math, Note, Paragraph, Piece, Strong
from specrunner.outputs.equations.statements import EquationWriter, aligned
from specrunner.spec.outputs import Output

_MOST_SCENARIOS = 20
_MOST_LINES = 60
_MOST_VALUES = 12


class _Written(NamedTuple):
    """A model in LaTeX: its statements, and the values of its sizes and small data."""

    equations: list[str]
    values: list[str]


def blocks(analyses: Sequence[Analysis], output: Output | None = None) -> list[Block]:
    """The report's Model section."""
    with among(name for analysis in analyses for name in analysis.model.values):
        written = {analysis.name: _written(analysis.model) for analysis in analyses[:_MOST_SCENARIOS]}
    if not written:
        return []
    shared = _Written(
        _in_all([own.equations for own in written.values()]), _in_all([own.values for own in written.values()])
    )
    shown: list[Block] = [Heading("Model"), *_equations(shared.equations)]
    if shared.values:
        shown.append(Paragraph(("Here ", *inline_list(shared.values), ".")))
    model = analyses[0].model
    if not all(modelled_rows(model, line).all() for line in model.observations):
        shown.append(Paragraph("The rows that a lag leaves undefined are conditioned on."))
    rows = {axis for line in model.observations for axis in line.rows if isinstance(axis.labels, range)}
    if first_row_number(model) == 0 and rows:
        shown.append(Paragraph("Rows are counted from 0."))
    elif any(axis in rows for name in model.declared for axis in model.values[name].axes):
        shown.append(Paragraph("In the results, elements are counted from 0, as in the spec."))
    if any(prior.imputed for prior in model.priors):
        shown.append(Paragraph("Missing values are unknowns too. In the results, their rows are counted from 0."))
    shown += _estimated(analyses[:_MOST_SCENARIOS])
    changes = {name: _own_part(name, own, shared) for name, own in written.items()}
    if any(own.equations for own in changes.values()):
        for name, own in changes.items():
            shown += [Paragraph(_titled(name, own.values)), *_equations(own.equations)]
    elif items := [_titled(name, own.values) for name, own in changes.items() if own.values]:
        shown.append(Bullets(tuple(items)))
    if len(analyses) > _MOST_SCENARIOS:
        shown.append(Note(f"This is the model of the first {_MOST_SCENARIOS} of {len(analyses):,} scenarios."))
    return shown


def _estimated(analyses: Sequence[Analysis]) -> list[Block]:
    """The values that empirical Bayes found, which a handout does not have."""
    items = []
    for analysis in analyses:
        values = [
            rf"{name_latex(name)} \approx {r',\ '.join(number_latex(float(f'{x:.5g}')) for x in found.flat)}"
            for name, found in analysis.model.scenario.estimated.items()
        ]
        if values:
            items.append(_titled(analysis.name, values) if len(analyses) > 1 else tuple(inline_list(values)))
    lead = "Empirical Bayes holds these where the marginal likelihood is highest, and ignores their uncertainty: "
    if len(analyses) > 1:
        return [Paragraph(lead), Bullets(tuple(items))] if items else []
    return [Paragraph((lead, *item, ".")) for item in items]


def _decision(statement: Statement) -> str:
    """The decision with its options, as a row for `aligned`."""
    name, options = name_latex(names_of(statement)[0]), statement.value
    parts = [*map(expression_latex, options.parts)]
    if is_call_of("between", statement):
        opening, closing = ("(" if "infty" in parts[0] else "["), (")" if "infty" in parts[1] else "]")
        shown = f"{opening}{parts[0]}, {parts[1]}{closing}"
    elif is_call_of("range", statement) or isinstance(options, ListOf):
        parts = (
            parts if isinstance(options, ListOf) and len(parts) <= _MOST_VALUES else [parts[0], r"\ldots", parts[-1]]
        )
        shown = rf"\lbrace {', '.join(parts)} \rbrace"
    else:
        shown = expression_latex(options)
    return rf"{name} &\in {shown}, \quad \text{{a decision}}"


def _in_all(lists: list[list[str]]) -> list[str]:
    return [item for item in lists[0] if all(item in other for other in lists)]


def _own_part(label: str, own: _Written, shared: _Written) -> _Written:
    """What a scenario has beyond the shared model, less any value that a label such as `n = 5` already gives."""
    said = {f"{name_latex(name)} = {value}" for name, _, value in (part.partition(" = ") for part in label.split(", "))}
    equations = [equation for equation in own.equations if equation not in shared.equations]
    return _Written(equations, [value for value in own.values if value not in shared.values and value not in said])


def _titled(label: str, values: list[str]) -> tuple[Piece, ...]:
    return (Strong(label), ": ", *inline_list(values)) if values else (Strong(label),)


def joined(phrases: Sequence[Sequence[Piece]]) -> list[Piece]:
    """`a`, `a and b`, `a, b and c`."""
    joins = ["", *[", "] * (len(phrases) - 2), " and "]
    return [piece for join, phrase in zip(joins, phrases, strict=False) for piece in (join, *phrase) if piece]


def inline_list(formulas: Sequence[str]) -> list[Piece]:
    return joined([[Math(latex)] for latex in formulas])


def _equations(rows: list[str]) -> list[Block]:
    more = [Note(f"{len(rows) - _MOST_LINES:,} further lines are in the spec.")] if len(rows) > _MOST_LINES else []
    return [Equation(aligned(rows[:_MOST_LINES])), *more] if rows else []


def _written(model: Model) -> _Written:
    board, scenario = EquationWriter(model), model.scenario
    equations = [
        *map(board.equation, scenario.likelihood),
        *(board.equation(statement, derived=True) for statement in scenario.derived),
        *map(board.equation, scenario.priors),
        *map(_decision, scenario.decisions),
    ]
    statements = (*scenario.likelihood, *scenario.derived, *scenario.priors, *scenario.decisions)
    used = dict.fromkeys(name for statement in statements for name in (*names_of(statement), *needs(statement)))
    values = [f"{count} = {len(axis)}" for axis, count in board.indices.counts.items()]
    for name in used:
        datum = model.scope.data.get(name)
        if datum and not datum.from_file and datum.values.ndim <= 2 and datum.values.size <= _MOST_VALUES:
            values.append(f"{name_latex(name)} = {_datum_latex(datum)}")
    return _Written(equations, list(dict.fromkeys(values))[:_MOST_LINES])


def _datum_latex(datum: Datum) -> str:
    """A small datum as nested tuples, with its labels."""

    def along(values: Any, dimensions: Sequence[Dimension]) -> str:
        if not dimensions:
            return _value(values)
        shown = [along(value, dimensions[1:]) for value in values]
        if (labels := dimensions[0].labels) and list(labels) != values:
            shown = [rf"{_value(label)}{{:}}\ {x}" for label, x in zip(labels, shown, strict=True)]
        return f"({r',\ '.join(shown)})" if len(shown) != 1 else shown[0]

    return along(datum.values.tolist(), datum.dimensions)


def _value(value: str | float | None) -> str:
    if value is None or value != value:
        return label_latex("NA")
    return label_latex(value) if isinstance(value, str) else number_latex(value)
