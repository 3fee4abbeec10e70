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
                names = [part.name for part in base.walk() if isinstance(part, Name) and part.name in model.values]
                if any(axis.holds_rows or axis in rows for name in names for axis in model.values[name].axes):
                    return uses_positions(base) or any(pick not in (Name("row"), Everything()) for pick in picks)
        return any(map(uses_positions, expression.parts))

    statements = (*scenario.priors, *scenario.derived, *scenario.likelihood)
    return 0 if any(uses_positions(statement.value) for statement in statements) else 1
