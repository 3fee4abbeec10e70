"""Whether a printed model counts its rows from 0 or from 1."""

from specrunner.language.syntax import Everything, Expression, Index, Name
from specrunner.model.records import Model


def first_row_number(model: Model) -> int:
    """0 if the model uses `row` as a value or picks rows by position, so that print agrees with it; else 1."""
    scenario = model.scenario
    rows = {axis for line in model.observations for axis in line.rows}

    def uses_positions(expression: Expression) -> bool:
        match expression:
            case Name("row"):
                return "row" in model.values and "row" not in model.scope.data
            case Index(base, picks):
                picks = tuple(pick for pick in picks if pick not in (Name("row"), Everything()))
                bases = [part.name for part in base.walk() if isinstance(part, Name) and part.name in model.values]
                has_rows = any(axis.holds_rows or axis in rows for name in bases for axis in model.values[name].axes)
                return (has_rows and bool(picks)) or any(map(uses_positions, (base, *picks)))
        return any(map(uses_positions, expression.parts))

    statements = (*scenario.priors, *scenario.derived, *scenario.likelihood)
    return 0 if any(uses_positions(statement.value) for statement in statements) else 1
